"""Boxes and tiles with any number of axes, and the folding, cropping and resizing of pictures."""
