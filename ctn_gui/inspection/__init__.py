"""The numbers and the figures that show what a run has learned. No Qt and no torch."""
