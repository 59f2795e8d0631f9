"""CTN Workbench."""
