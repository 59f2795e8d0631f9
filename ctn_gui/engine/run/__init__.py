"""One run of a method on some tasks, from their pieces to their results."""
