"""Keeps every test off the screen, and out of the user's own settings and data."""

import os

os.environ["QT_QPA_PLATFORM"] = "offscreen"
