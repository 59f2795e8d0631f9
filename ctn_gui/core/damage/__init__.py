"""Missing values and noise: making them, selecting them and describing them."""
