"""TIFF files, as single pictures and as stacks."""
