import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from painted_scene import ROLLING, write_painted_scene
from tiny_scene import write_renders, write_scene

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared() -> Path:
    """Third-party scenes and reference scores, which lie beside the repository and not in it."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the repository")
    return path


@pytest.fixture
def tiny_scene(tmp_path: Path) -> Path:
    """A scene in the release's layout, under a name that trips globbing, quoting and markup."""
    return write_scene(tmp_path / "scène [red] 1")


@pytest.fixture
def tiny_renders(tmp_path: Path) -> Path:
    return write_renders(tmp_path / "renders [v2]")


@pytest.fixture(scope="session")
def still_scene(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_painted_scene(tmp_path_factory.mktemp("still"))


@pytest.fixture(scope="session")
def moving_scene(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_painted_scene(tmp_path_factory.mktemp("moving"), frames=range(0, 12, 2))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> str:
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


@pytest.fixture(scope="session")
def video_scene(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One moving camera, which looks at a ball that rolls across the floor."""
    path = [lambda frame: (0.7 * frame - 4, 12 + 0.03 * (frame - 6) ** 2)]
    return write_painted_scene(tmp_path_factory.mktemp("video"), range(12), path, things=ROLLING)


# Not for the whole session: Playwright keeps an event loop running, which would stop Dask from starting one.
@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, as a Playwright browser. It draws WebGL in software."""
    executable = shutil.which("chromium")
    if not executable:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--disable-background-networking", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)
