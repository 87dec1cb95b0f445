"""`spark`, this project's own method."""
