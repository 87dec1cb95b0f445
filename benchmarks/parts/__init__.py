"""A part is a function of a `Bench`, with a line in `benchmarks/__main__.py`."""
