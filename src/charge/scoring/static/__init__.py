"""The static benchmark: cameras, depth and novel views, from images alone."""
