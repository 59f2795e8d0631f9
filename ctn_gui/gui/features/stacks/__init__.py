"""What only a stack has: its menu, the names of its axes, and the Spectrum panel."""
