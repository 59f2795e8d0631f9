"""Changes to a picture that need no solver: tones, healing, and the strength of denoising."""
