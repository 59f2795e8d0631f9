"""The Compare page, and "Copy as command"."""
