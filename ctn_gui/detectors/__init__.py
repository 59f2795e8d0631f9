"""Networks that look at a picture before it is restored: for its noise, dust and objects."""
