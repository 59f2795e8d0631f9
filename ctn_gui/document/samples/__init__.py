"""The sample pictures and the sample stack, which need no download."""
