"""Studies: every combination of some pictures, damages and methods."""
