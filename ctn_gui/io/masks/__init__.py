"""Mask files: pictures, arrays and stacks that say which values are missing."""
