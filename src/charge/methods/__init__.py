"""The interface of a view synthesis method, and the built-in ones."""
