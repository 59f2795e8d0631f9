"""Runs solvers for the window, the command line and the API alike."""
