"""The immutable document, and the settings with which its images are viewed."""
