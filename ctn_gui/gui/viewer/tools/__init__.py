"""What the mouse does on the picture."""
