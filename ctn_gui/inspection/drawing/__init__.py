"""This package draws figures: their marks, colours, plots and labels, and their export."""
