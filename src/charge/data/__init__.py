"""Scenes, tasks, views and results: reading and writing them."""
