"""Run by a model's own Python, from 3.10 on. It imports nothing of Charge, and only what all models need."""
