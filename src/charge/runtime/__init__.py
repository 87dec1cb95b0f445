"""Progress and threads, for every other package."""
