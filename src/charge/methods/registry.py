"""The built-in methods."""

from charge.methods.finding import find_class

# Named by text, so that a method's libraries load only when it runs.
BUILT_IN = {
    "spark": "charge.methods.spark.method:Spark",
    "nearest": "charge.methods.nearest:Nearest",
    "3dgs": "charge.methods.static_gaussians:StaticGaussians",
    "4dgs": "charge.methods.hexplane_gaussians:HexplaneGaussians",
    "stg": "charge.methods.spacetime_gaussians:SpacetimeGaussians",
    "ex4dgs": "charge.methods.keyframe_gaussians:KeyframeGaussians",
    "d-3dgs": "charge.methods.deformable_gaussians:DeformableGaussians",
    "sc-gs": "charge.methods.controlled_gaussians:ControlledGaussians",
    "mosca": "charge.methods.mosca.method:Mosca",
}


def find_method(method: str | type) -> type:
    return find_class(method, BUILT_IN, "charge.methods", "method", ("fit(train)", "render(camera, time)"))
