"""The method `auto`, which blends the stack methods that win a contest."""
