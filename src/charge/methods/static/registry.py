"""The built-in static models."""

from charge.methods.finding import find_class

BUILT_IN = {
    "vggt": "charge.methods.static.feed_forward:Vggt",
    "pi3": "charge.methods.static.feed_forward:Pi3",
    "anysplat": "charge.methods.static.feed_forward:AnySplat",
    "worldmirror": "charge.methods.static.feed_forward:WorldMirror",
    "colmap": "charge.methods.static.colmap:Colmap",
}


def find_model(model: str | type) -> type:
    return find_class(model, BUILT_IN, "charge.static_models", "static model", ("predict(images)",))
