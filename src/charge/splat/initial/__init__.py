"""Initial points, from training images and cameras alone."""
