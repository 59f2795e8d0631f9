"""The Weights panel and the Inspect page."""
