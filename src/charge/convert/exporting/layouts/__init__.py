"""The formats of `charge export`, and their modules in this package, each with `plan(job) -> Plan`.

This file imports nothing, so that `--help` can list them.
"""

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
