"""The official release, other data sets, and the layouts that other code reads."""
