"""This package holds what the benchmarks share: data, command lines, timing and runs."""
