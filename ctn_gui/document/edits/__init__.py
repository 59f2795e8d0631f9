"""Edits of one image. Each returns a new image, or the same one if it would change nothing."""
