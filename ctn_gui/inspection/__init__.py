"""This package computes and draws what a run has learned. It imports neither Qt nor torch."""
