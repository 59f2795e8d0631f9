"""The usual formats of pictures and animations, apart from TIFF."""
