"""Finding a static model: built in, installed as an entry point, or named as `package.module:Class`."""

from charge.errors import ChargeError
from charge.methods.registry import find_class

ENTRY_POINT_GROUP = "charge.static_models"
BUILT_IN = {
    "vggt": "charge.methods.static.feed_forward:Vggt",
    "pi3": "charge.methods.static.feed_forward:Pi3",
    "anysplat": "charge.methods.static.feed_forward:AnySplat",
    "worldmirror": "charge.methods.static.feed_forward:WorldMirror",
    "colmap": "charge.methods.static.colmap:Colmap",
}


def find_model(name: str) -> type:
    return require_model(find_class(name, BUILT_IN, ENTRY_POINT_GROUP, "static model"), name)


def require_model(found: object, name: str) -> type:
    if not (isinstance(found, type) and callable(getattr(found, "predict", None))):
        raise ChargeError(f"{name} is not a static model. Name a class with predict(images).")
    return found
