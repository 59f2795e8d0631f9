"""This package reproduces the figures and tables of the two papers, for papers.py."""
