"""Cameras, rigs and trajectories."""
