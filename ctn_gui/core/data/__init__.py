"""Arrays with named axes: their values, their levels and their slices."""
