"""The open project: images, masks, settings, runs and undo. Nothing here imports torch or Qt."""
