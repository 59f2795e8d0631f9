"""Small networks that look at a picture before it is restored: for its noise, and for its dust."""
