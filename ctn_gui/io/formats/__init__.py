"""The file formats, and the interface that they share. `io.registry` lists them."""
