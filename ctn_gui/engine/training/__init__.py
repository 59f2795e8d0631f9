"""Pretraining the weights of a method or a detector."""
