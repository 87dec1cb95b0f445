"""Charge: multi-view 4D data sets from Blender scenes, and a benchmark on them."""

__version__ = "0.1.0"
