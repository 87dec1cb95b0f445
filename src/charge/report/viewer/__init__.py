"""The 3D viewer, on viser. Each browser gets a session of its own over one shared exhibit."""
