"""Turning a Blender shot into a scene."""
