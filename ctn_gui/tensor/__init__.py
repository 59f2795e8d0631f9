"""The mathematics in torch: folding, tensor formats and the core networks."""
