"""Built-in shots and sets, modelled by code so that nothing has to be downloaded.

Each name below is a module of this package whose `build()` fills Blender's current, empty scene. This file
imports nothing, so the names can be listed without Blender.
"""

SHOTS: dict[str, str] = {
    "robot": "Articulated figures with large motion: a robot and two small ones dance in a courtyard",
}

# Static surroundings for other models: the ground is at z = 0, and nothing stands within 8 m of the origin.
SETS: dict[str, str] = {
    "courtyard": "A round, cobbled square among painted houses, in afternoon sun",
}
