"""The code that runs inside Blender. It needs only bpy and NumPy, and uses relative imports alone."""
