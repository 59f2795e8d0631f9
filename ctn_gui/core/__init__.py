"""Plain data and numpy mathematics. Nothing here imports torch or Qt."""
