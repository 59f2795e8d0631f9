"""Filling holes with the picture's own texture, as the last stage after a smooth fill."""
