"""Lesson files, the figures that their texts quote and the claims that they make. No Qt."""
