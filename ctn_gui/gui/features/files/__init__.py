"""Pictures and projects, in and out."""
