"""This package turns comparisons into tables, plots, pages and commands, for every front end."""
