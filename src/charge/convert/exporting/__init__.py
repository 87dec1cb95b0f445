"""Writing a task in the layout that other code reads."""
