"""Models that find cameras, depth and Gaussians from images alone."""
