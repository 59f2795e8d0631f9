"""One module for each family of image formats. `storage.images` is the way in."""
