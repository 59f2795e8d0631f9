"""The picture view, its layers and its tools."""
