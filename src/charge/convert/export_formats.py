"""The formats of `charge export`, and their modules in `exporting/layouts`. `--help` loads only this."""

LAYOUTS = {
    "4dgs": "four_dgs",
    "stg": "stg",
    "ex4dgs": "ex4dgs",
    "d-3dgs": "deformable",
    "sc-gs": "sc_gs",
    "mosca": "mosca",
    "colmap": "colmap",
    "nerfstudio": "nerfstudio",
}
