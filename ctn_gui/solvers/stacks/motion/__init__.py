"""The method `motion`, which fills video along the optical flow."""
