"""Restoring a file of any length part by part, in memory that does not grow with its length."""
