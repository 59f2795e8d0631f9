"""This package declares the flags that several commands share, and reads their values."""
