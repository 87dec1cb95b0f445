"""`charge view` as a command and a server, without a browser."""

import asyncio
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import msgspec
import pytest
import viser
from painted_scene import write_painted_scene
from viewer_parts import Tracer, run_tracer
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import charge
from charge.report.viewer import timeline
from charge.report.viewer.server import is_own_page

PATIENCE_S = 120


def open_socket(url, origin):
    return connect(f"ws{url[4:]}", origin=origin, subprotocols=[f"viser-v{viser.__version__}"], proxy=None)


def test_the_command_prints_its_loopback_address_and_stops_on_ctrl_c(tiny_scene):
    # A test run in the background inherits an ignored Ctrl-C.
    code = "import signal, charge.cli.main as m; signal.signal(2, signal.default_int_handler); m.main()"
    command = [sys.executable, "-c", code, "view", tiny_scene, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url in process.stderr.readline()
            with open_socket(url, url) as client:
                assert client.recv(PATIENCE_S)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE_S) == ("", "")
        finally:
            process.kill()
    assert (process.returncode, urlsplit(url).hostname) == (0, "127.0.0.1")


def test_another_sites_page_is_sent_nothing(tiny_scene):
    with (
        charge.view(tiny_scene, port=0, block=False) as viewer,
        open_socket(viewer.url, "https://elsewhere.invalid") as client,
        pytest.raises(ConnectionClosed, match="1008"),
    ):
        client.recv(PATIENCE_S)


@pytest.mark.parametrize(
    ("origin", "host", "is_private", "expected"),
    [
        ("http://localhost:9000", "localhost:9000", True, True),  # through ssh -L
        ("http://[::1]:8080", "[::1]:8080", True, True),
        (None, "127.0.0.1:8080", True, True),
        ("http://127.0.0.1:3000", "127.0.0.1:8080", True, False),
        ("null", "127.0.0.1:8080", True, False),
        ("http://lab.invalid:8080", "lab.invalid:8080", True, False),
        ("http://lab.invalid:8080", "lab.invalid:8080", False, True),
        ("http://other.invalid", "lab.invalid:8080", False, False),
    ],
)
def test_which_pages_are_the_viewers_own(origin, host, is_private, expected):
    assert is_own_page(origin, host, is_private) == expected


def test_asking_for_a_share_link_opens_no_tunnel(tiny_scene, monkeypatch):
    tunnels = []
    monkeypatch.setattr(viser._viser, "ViserTunnel", lambda *arguments: tunnels.append(arguments))
    with charge.view(tiny_scene, port=0, block=False) as viewer:
        with open_socket(viewer.url, viewer.url) as client:
            client.send(msgspec.msgpack.encode({"type": "ShareUrlRequest"}))
            assert client.recv(PATIENCE_S)
        assert viewer._server.request_share_url() is None
    assert not tunnels


def test_playing_follows_the_clock_and_loops(tiny_scene, monkeypatch):
    now_s = 0.0
    monkeypatch.setattr(timeline, "monotonic", lambda: now_s)
    with charge.view(tiny_scene, port=0, block=False) as viewer:
        played, frames = timeline.Timeline(viewer._server.gui, viewer._exhibit), []
        asyncio.run(played._toggle(None))
        for _ in range(5):  # So short a clip plays at 1/32 of 96 frames a second.
            now_s += 0.3
            frames.append(played.frame)
        asyncio.run(played._toggle(None))
        now_s += 0.3
        assert [*frames, played.frame] == [404, 405, 406, 404, 405, 405]


def test_an_address_that_cannot_be_used_is_refused(tiny_scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options in ({"port": taken.getsockname()[1]}, {"port": 70_000}, {"port": -1}, {"host": ""}):
            with pytest.raises(charge.ChargeError, match="--host"):
                charge.view(tiny_scene, block=False, **options)


def test_without_viser_the_message_gives_the_remedy(tiny_scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    with pytest.raises(charge.ChargeError, match=r"pip install 'charge-bench\[viewer\]'"):
        charge.view(tiny_scene)


def test_a_run_opens_only_with_its_own_scene_and_frames(moving_scene, tmp_path):
    run_tracer(moving_scene, run := tmp_path / "run", frames=slice(1, 6, 2))
    options = {"port": 0, "block": False, "method": Tracer}
    with charge.view(moving_scene, run, **options) as viewer:
        assert viewer._exhibit.frames == [2, 6, 10]
    moved = write_painted_scene(tmp_path / "moved", (2, 6, 10), size=(8, 6), origin=0.5)
    shorter = write_painted_scene(tmp_path / "shorter", (2, 6), size=(8, 6))
    for scene in (moved, shorter):
        with pytest.raises(charge.ChargeError, match="is not a run on"):
            charge.view(scene, run, **options)
    with pytest.raises(charge.ChargeError, match=r"has no run\.json"):
        charge.view(moving_scene, tmp_path, **options)
    with pytest.raises(charge.ChargeError, match="If you trust it"):
        charge.view(moving_scene, run, port=0, block=False)
