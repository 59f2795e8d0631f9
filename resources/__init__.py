"""Pretrained weights, the icon and the lesson texts."""
