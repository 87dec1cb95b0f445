"""The scoring protocol, and checking a scene."""
