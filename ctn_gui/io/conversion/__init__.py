"""Converting data to what a format holds, and telling the user what that loses."""
