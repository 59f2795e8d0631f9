"""The docks and bars around the picture."""
