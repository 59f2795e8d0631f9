"""Metadata that files carry beside their values: EXIF, XMP, calibration and frame times."""
