"""Restoring many files: planning their outputs, running them, and resuming."""
