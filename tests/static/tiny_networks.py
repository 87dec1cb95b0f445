"""Run by a model's own Python, in its checkout: cuts the makers' network down to a size that a CPU can run.

tiny_networks.py --save FOLDER NAME    writes random weights, as they would be published
tiny_networks.py SCRIPT NAME           runs the adapter's script, as Python would
"""

import json
import runpy
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_type_hints
from unittest.mock import MagicMock

import torch
from safetensors.torch import save_file

sys.path[0] = str(Path.cwd())
# These are built for one CUDA, and a CPU never calls them.
for package, modules in {"xformers": ["ops"], "torch_scatter": [], "skvideo": ["io"]}.items():
    if sys.argv[-1] == "anysplat" and find_spec(package) is None:
        sys.modules.update(dict.fromkeys([package, *(f"{package}.{name}" for name in modules)], MagicMock()))


def small_vggt(module):
    module.Aggregator = partial(module.Aggregator, patch_embed="conv")
    return module.VGGT


def vggt():
    return small_vggt(import_module("vggt.models.vggt")), {"embed_dim": 64, "enable_track": False}


def pi3():
    module, layers = (
        import_module("pi3.models.pi3"),
        import_module("pi3.models.dinov2.models.vision_transformer"),
    )
    options = {"img_size": 518, "patch_size": 14, "num_register_tokens": 4, "block_chunks": 0}
    encoder = partial(layers.DinoVisionTransformer, embed_dim=384, depth=1, num_heads=6, **options)
    module.dinov2_vitl14_reg = lambda pretrained: encoder()
    module.TransformerDecoder = partial(module.TransformerDecoder, depth=1)
    return module.Pi3, {"decoder_size": "small"}


def anysplat():
    encoder = import_module("src.model.encoder.anysplat")
    backbone, head = small_vggt(import_module("src.model.encoder.vggt.models.vggt")), encoder.VGGT_DPT_GS_Head
    backbone.from_pretrained = lambda name: backbone(embed_dim=64)
    encoder.VGGT_DPT_GS_Head = lambda **options: head(**options | {"dim_in": 128})
    unused = dict.fromkeys(
        [
            "anchor_feat_dim",
            "n_offsets",
            "d_feature",
            "add_view",
            "num_monocular_samples",
            "backbone",
            "visualizer",
            "apply_bounds_shim",
            "gaussians_per_pixel",
            "num_surfaces",
            "gs_params_head_type",
        ]
    )
    settings = {
        "name": "anysplat",
        "voxel_size": 0.002,
        "gaussian_adapter": {"gaussian_scale_min": 0.5, "gaussian_scale_max": 15, "sh_degree": 4},
        "opacity_mapping": {"initial": 0, "final": 0, "warm_up": 1},
        "pred_head_type": "depth",
        "intermediate_layer_idx": [4, 11, 17, 23],
        "distill": True,
    }
    decoder = {"name": "splatting_cuda", "background_color": [1, 1, 1], "make_scale_invariant": False}
    return import_module("src.model.model.anysplat").AnySplat, {
        "encoder_cfg": unused | settings,
        "decoder_cfg": decoder,
    }


def worldmirror():
    kind = import_module("src.models.models.worldmirror").WorldMirror
    return kind, {"embed_dim": 64, "patch_embed": "conv", "enable_pts": False, "enable_norm": False}


def save(kind, config, folder):
    torch.manual_seed(0)
    types = get_type_hints(kind.__init__)
    arguments = {name: types[name](**v) if isinstance(v, dict) else v for name, v in config.items()}
    state = kind(**arguments).state_dict()
    for name, tensor in state.items():
        if name.endswith(("pose_branch.fc2.bias", "param_predictor.fc2.bias")):
            tensor[-2:] = 0.3  # Fields of view pass through a ReLU, and zero would give no camera.
    save_file(
        {name: tensor.clone().contiguous() for name, tensor in state.items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(config))


network = globals()[sys.argv[-1]]()
if sys.argv[1] == "--save":
    save(*network, Path(sys.argv[2]))
else:
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
