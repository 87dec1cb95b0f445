"""Built-in shots and sets, modelled by code so that nothing has to be downloaded.

Each name below is a module of this package whose `build()` fills Blender's current, empty scene. This file
imports nothing, so the names can be listed without Blender.
"""

SHOTS: dict[str, str] = {
    "meadow": "Wide open bounds and a small subject: a toy biplane circles a hilltop above a valley",
    "robot": "Articulated figures with large motion: a robot and two small ones dance in a courtyard",
    "clockwork": "A close-up filled with motion: three layers of meshing gears on a workbench",
    "banner": "Highly non-rigid cloth: a woven banner and ribbons billow among desert ruins",
}

# Static surroundings for other models: level ground at z = 0 within 4 m of the origin, and nothing in a
# camera's way within 8 m.
SETS: dict[str, str] = {
    "courtyard": "A round, cobbled square among painted houses, in afternoon sun",
    "hilltop": "A flowering hilltop above fields, woods, a lake and far mountains",
    "workshop": "A brick hall with a plank floor and full shelves, sunlit through open rafters",
    "ruins": "A tiled temple floor, ringed by broken columns and dunes, in low sun",
}
