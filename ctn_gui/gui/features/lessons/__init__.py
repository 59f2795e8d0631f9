"""The Lessons menu, and the panel that a lesson is read in."""
