"""The Restore page and its panels."""
