"""The reference is torchmetrics' LPIPS, with its own linear layers, on a backbone that is built here."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torchmetrics.functional.image import lpips as reference_module

from charge.errors import ChargeError
from charge.metrics import lpips as lpips_module
from charge.metrics.lpips import Lpips, on_cpu, on_torch
from charge.metrics.lpips.weights import ALEXNET, VGG16, load_backbone, load_linear_layers
from charge.runtime.parallel import map_threaded

# A machine with no network can name a folder of VGG-16's weights.
VGG_WEIGHTS = Path(folder) if (folder := os.environ.get("CHARGE_TEST_VGG")) else None
needs_cuda = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


def vgg_features():
    modules = []
    for layers in load_backbone(VGG16, VGG_WEIGHTS)[0]:
        for _, weight, bias in layers:
            conv = nn.Conv2d(weight.shape[1], weight.shape[0], 3, padding=1)
            conv.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
            modules += [conv, nn.ReLU()]
        modules.append(nn.MaxPool2d(2))
    return nn.Sequential(*modules)


def random_alexnet_features():
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU()),
    )


@cache
def reference_model(net):
    features = vgg_features() if net == "vgg" else random_alexnet_features()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reference_module, "_get_tv_model_features", lambda *_, **__: features)
        return reference_module._NoTrainLpips(net=net).double()


def reference(net, truth, render, *, scaled=True, device="cpu"):
    pair = (torch.tensor(image / 255, device=device).permute(2, 0, 1)[None] for image in (truth, render))
    with torch.no_grad():
        return reference_model(net).to(device)(*pair, normalize=scaled).item()


def image_pair(height, width):
    rng = np.random.default_rng(0)
    y, x = np.indices((height, width))[..., None]
    picture = 128 + 90 * np.sin(x / [3, 7, 11] + y / [9, 5, 2]) * (x + y > 20)
    return [np.clip(rng.normal(picture, sigma), 0, 255).astype(np.uint8) for sigma in (2, 20)]


def save_features(features, folder):
    save_file(features.state_dict(prefix="features."), folder / "model.safetensors")


@pytest.fixture(scope="module", params=["numba", "torch", pytest.param("cuda", marks=needs_cuda)])
def build(request):
    @cache
    def build(variant="vgg", weights=VGG_WEIGHTS):
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "torch":
                patch.setattr(lpips_module, "_runner", on_torch.TorchNetwork)
            return Lpips(variant, weights, "cuda" if request.param == "cuda" else "cpu")

    return build


@pytest.mark.parametrize("shape", [(16, 16), (27, 64), (53, 47)])
def test_vgg_matches_the_reference(build, shape):
    pair = image_pair(*shape)
    assert build()(*pair) == pytest.approx(reference("vgg", *pair), abs=2e-6)


@pytest.mark.parametrize(("strip_values", "step_tiles"), [(1, 1), (30_000, 40)])
def test_strips_and_steps_do_not_change_the_score(build, monkeypatch, strip_values, step_tiles):
    monkeypatch.setattr(on_torch, "_STRIP_VALUES", strip_values)
    monkeypatch.setattr(on_cpu, "_TILES_A_STEP", step_tiles)
    pair = image_pair(215, 35)
    assert build()(*pair) == pytest.approx(reference("vgg", *pair), abs=2e-6)


def test_several_renders_score_as_each_does_alone(build):
    truth, render = image_pair(45, 70)
    renders = [render, truth, render[::-1], 255 - truth]
    alone = [build()(truth, each) for each in renders]
    assert build().of_each(truth, renders) == pytest.approx(alone, abs=1e-7)


def test_the_number_of_cores_changes_no_bit(monkeypatch):
    pair, scores = image_pair(70, 331), set()
    monkeypatch.setattr(on_cpu, "_FEWEST_COLUMNS", 0)
    monkeypatch.setattr(on_cpu, "_COLUMNS_A_CORE", 300)  # so that some must wait
    for cores in (1, 5):
        monkeypatch.setattr(on_cpu, "usable_cores", lambda cores=cores: cores)
        lpips = Lpips(weights=VGG_WEIGHTS, device="cpu")
        scores |= set(map_threaded(lambda each: each(*pair), [lpips] * 3, threads=3))
    assert len(scores) == 1


def test_floats_are_not_rounded(build):
    truth, render = image_pair(32, 40)
    truth, render = truth * 0.9, truth * 0.9 + np.sign(render - truth.astype(float)) * 0.4
    expected = reference("vgg", truth, render)
    assert build().of_floats(truth / 255, [render / 255]) == pytest.approx([expected], rel=1e-2)


def test_flat_images_match_the_reference(build):
    pair = [np.full((32, 32, 3), level, np.uint8) for level in (255, 250)]
    assert build()(*pair) == pytest.approx(reference("vgg", *pair), abs=1e-5)


def test_the_unscaled_variant_matches_the_reference_and_says_so(build):
    pair = image_pair(32, 40)
    lpips = build("vgg-unscaled")
    assert lpips(*pair) == pytest.approx(reference("vgg", *pair, scaled=False), abs=2e-6)
    assert lpips.description == build().description | {"input_range": [0, 1]}


@pytest.mark.parametrize("shape", [(31, 31), (90, 131)])
def test_alexnet_matches_the_reference_on_random_weights(build, tmp_path, shape):
    save_features(random_alexnet_features(), tmp_path)
    pair = image_pair(*shape)
    assert build("alex", tmp_path)(*pair) == pytest.approx(reference("alex", *pair), rel=1e-4)


def test_scores_repeat_across_threads_crops_and_mixed_precision(build):
    lpips = build()
    pair = [image[3:40, 5:50] for image in image_pair(48, 64)]
    score = lpips(*(image.copy() for image in pair))
    assert list(map_threaded(lambda _: lpips(*pair), range(4), threads=4)) == [score] * 4
    with torch.autocast(torch.device(lpips.device).type, torch.bfloat16):
        assert lpips(*pair) == score
    assert lpips(pair[0], pair[0]) == 0


@pytest.mark.gpu
@needs_cuda[1]
def test_a_gpu_is_chosen_and_is_exact_at_full_size_with_tf32_left_on():
    pair = image_pair(858, 2048)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        lpips = Lpips(weights=VGG_WEIGHTS)
        score = lpips(*pair)
        assert torch.backends.cudnn.allow_tf32
    assert lpips.device == "cuda:0"
    assert score == pytest.approx(reference("vgg", *pair, device="cuda"), abs=2e-6)


@pytest.mark.parametrize(("net", "backbone"), [("vgg", VGG16), ("alex", ALEXNET)])
def test_the_linear_layers_equal_the_published_ones(net, backbone):
    published = [layer.model[1].weight.flatten().tolist() for layer in reference_model(net).lins]
    assert [layer.tolist() for layer in load_linear_layers(backbone)] == published


def test_absent_damaged_and_wrong_weights_are_refused(tmp_path):
    def assert_refused(cause):
        with pytest.raises(ChargeError, match=rf"model\.safetensors.*{cause}.*name a folder"):
            Lpips(weights=tmp_path)

    assert_refused("cannot read")
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    assert_refused("cannot read")
    save_features(random_alexnet_features(), tmp_path)
    assert_refused("shape")
    features = vgg_features()
    save_features(features[:10], tmp_path)
    assert_refused("features.10.weight")
    features[28].bias.data[0] += 1e-3
    save_features(features, tmp_path)
    assert_refused("checksum")


def test_the_cache_is_used_without_the_network_and_its_absence_is_explained(monkeypatch, tmp_path):
    def offline(*_):
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ChargeError, match=r"alexnet are not downloaded.*name a folder"):
        Lpips("alex")
    small = replace(ALEXNET, repository="someone/alexnet")
    with pytest.raises(ChargeError, match=r"Cannot download someone/alexnet.*name a folder"):
        load_backbone(small, None)
    repository = tmp_path / "models--someone--alexnet"
    for folder in ("refs", "snapshots/abc"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    save_features(random_alexnet_features(), repository / "snapshots/abc")
    assert len(load_backbone(small, None)[0]) == 5


def test_bad_arguments_are_refused(build):
    with pytest.raises(ChargeError, match="vgg-unscaled"):
        Lpips("squeeze")
    for device in ("abacus", "cuda:99"):
        with pytest.raises(ChargeError, match=device):
            Lpips(device=device)
    with pytest.raises(ChargeError, match="at least 16"):
        build()(*image_pair(15, 64))
