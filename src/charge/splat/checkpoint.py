"""A model in one safetensors file, with or without what its training needs to go on."""

from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from charge.data.files import require_known_version, write_atomically
from charge.errors import ChargeError
from charge.splat.clip import Clip
from charge.splat.model import Model
from charge.splat.settings import Settings

_FORMAT_VERSION = 1


class _Header(msgspec.Struct):
    model: str
    step: int
    clip: Clip


def write_model(path: Path, model: Model, with_optimiser: bool) -> None:
    tensors = {
        f"{name}/{key}": tensor.contiguous()
        for name, group in model.groups.items()
        for key, tensor in group.state(with_optimiser).items()
    }
    header = msgspec.json.encode(_Header(type(model).__name__, model.step, model.clip)).decode()
    write_atomically(path, save(tensors, {"format_version": str(_FORMAT_VERSION), "header": header}))


def read_model(path: Path, kind: type[Model], settings: Settings, device: torch.device) -> Model:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            require_known_version(path, int(metadata["format_version"]), _FORMAT_VERSION)
            header = msgspec.json.decode(metadata["header"], type=_Header)
            # Copies, since these are mapped from a file that the next checkpoint replaces.
            tensors = {key: file.get_tensor(key).to(device, copy=True) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError, msgspec.DecodeError) as error:
        raise ChargeError(
            f"{path} is damaged, or is not a model of Charge's ({error}). Restore it, or train again."
        ) from None
    if header.model != kind.__name__:
        raise ChargeError(
            f"{path} holds a {header.model}, not a {kind.__name__}. Restore the run's own file."
        )
    model = kind(settings, header.clip, device)
    model.step = header.step
    for name, group in model.groups.items():
        group.restore({key.partition("/")[2]: t for key, t in tensors.items() if key.startswith(f"{name}/")})
    return model
