"""Comparisons as tables, plots, pages and commands, for the window and the command line alike."""
