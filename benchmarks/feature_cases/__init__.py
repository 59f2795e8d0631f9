"""This package holds the cases that features.py times. They use only public names."""
