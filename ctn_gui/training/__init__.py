"""Pretraining of the weights that tCTN and Tiled tCTN start from."""
