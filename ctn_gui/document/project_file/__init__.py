"""Saving and loading `.ctnproj` files, including those of earlier formats."""
