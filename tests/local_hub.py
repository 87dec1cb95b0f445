"""A server on the loopback address that follows the hub's HTTP API, for the real client to talk to."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock, Thread
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pytest

ORGANISATION = "charge-benchmark"
TOKEN = "hf_for_the_local_hub"


@dataclass
class Repository:
    files: dict[str, bytes] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    gated: bool = False  # listed for anyone, and read only with TOKEN
    private: bool = False  # seen only with TOKEN
    version: int = 0

    @property
    def commit(self) -> str:
        return hashlib.sha1(b"%d" % self.version).hexdigest()


@dataclass
class Fault:
    pattern: str  # searched in "METHOD path"
    kind: int | str  # an HTTP status, "cut" or "corrupt"
    times: int
    headers: dict[str, str]


class LocalHub(ThreadingHTTPServer):
    def __init__(self, page_size: int = 7) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.page_size = page_size
        self.repositories: dict[str, Repository] = {}
        self.requests: list[str] = []
        self.faults: list[Fault] = []
        self.lock = Lock()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def upload(self, repository: str, files: dict[str, bytes]) -> Repository:
        held = self.repositories.setdefault(f"{ORGANISATION}/{repository}", Repository())
        held.files |= files
        held.version += 1
        return held

    def add_scene(self, name: str, folder: Path, repository: str = "Charge-shard") -> Repository:
        return self.upload(repository, release_files(name, folder))

    def fail(self, pattern: str, kind: int | str, times: int = 10**9, **headers: str) -> None:
        self.faults.append(Fault(pattern, kind, times, headers))

    def fetched(self) -> list[str]:
        """The path of each file whose content was asked for."""
        return [line.partition("Charge_v1_0/")[2] for line in self.requests if re.match(r"GET /[cd]", line)]

    def handle_error(self, request, client_address) -> None:
        """A client that a test stops is no error."""


def release_files(name: str, folder: Path) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {f"Charge_v1_0/{name}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _is_lfs(path: str) -> bool:
    return not path.endswith(".json")


def _entry(path: str, content: bytes | None) -> dict:
    if content is None:
        return {"type": "directory", "oid": "0" * 40, "size": 0, "path": path}
    entry = {"type": "file", "oid": _blob_id(content), "size": len(content), "path": path}
    if _is_lfs(path):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        entry |= {"oid": _blob_id(b"a pointer"), "lfs": lfs}
    return entry


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LocalHub

    def log_message(self, *_) -> None:
        pass

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path, self.query = unquote(url.path), dict(parse_qsl(url.query))
        self.fault = self._log(f"{self.command} {path}")
        token = self.headers.get("Authorization")
        self.is_member = token == f"Bearer {TOKEN}"
        if self.fault and isinstance(self.fault.kind, int):
            self._send(
                self.fault.kind, b"{}", {k.replace("_", "-"): v for k, v in self.fault.headers.items()}
            )
        elif token and not self.is_member:
            self._send(401, b"{}", {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif path == f"/api/models/{ORGANISATION}/Charge":
            self._json({"id": f"{ORGANISATION}/Charge", "tags": ["license:cc-by-4.0", "region:us"]})
        elif path == "/api/datasets":
            self._datasets()
        elif match := re.fullmatch(r"/(api/datasets|datasets|cdn)/([^/]+/[^/]+)/(\w+)/(\w+)/(.+)", path):
            self._repository(*match.groups())
        else:
            self._send(404, b"{}")

    do_HEAD = do_GET

    def _log(self, line: str) -> Fault | None:
        with self.server.lock:
            self.server.requests.append(line)
            for fault in self.server.faults:
                if fault.times and re.search(fault.pattern, line):
                    fault.times -= 1
                    return fault
        return None

    def _datasets(self) -> None:
        self._page(
            [
                {"id": name, "sha": held.commit, "tags": held.tags, "gated": held.gated and "auto"}
                for name, held in self.server.repositories.items()
                if name.startswith(f"{self.query['author']}/") and (self.is_member or not held.private)
            ]
        )

    def _repository(self, service: str, name: str, action: str, revision: str, path: str) -> None:
        held = self.server.repositories.get(name)
        if service == "cdn":
            self._content(held.files[path], {})
        elif not held or (held.private and not self.is_member):
            self._send(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        elif revision not in ("main", held.commit):
            self._send(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        elif action == "tree":
            below = (file.removeprefix(f"{path}/") for file in held.files if file.startswith(f"{path}/"))
            if children := sorted({f"{path}/{rest.partition('/')[0]}" for rest in below}):
                self._page(children, lambda child: _entry(child, held.files.get(child)))
            else:
                self._send(404, b"{}", {"X-Error-Code": "EntryNotFound"})
        elif held.gated and not self.is_member:
            self._send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        elif path not in held.files:
            self._send(404, b"{}", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": held.commit})
        elif _is_lfs(path):
            lfs = _entry(path, held.files[path])["lfs"]
            headers = {"X-Linked-Etag": f'"{lfs["oid"]}"', "X-Linked-Size": str(lfs["size"])}
            location = f"{self.server.url}/cdn/{name}/blob/{revision}/{quote(path)}"
            self._send(302, b"", headers | {"X-Repo-Commit": held.commit, "Location": location})
        else:
            content = held.files[path]
            self._content(content, {"X-Repo-Commit": held.commit, "ETag": f'"{_blob_id(content)}"'})

    def _page(self, items: list, describe=lambda item: item) -> None:
        start = int(self.query.get("cursor", 0))
        stop = start + self.server.page_size
        following = f"{self.server.url}{urlsplit(self.path).path}?{urlencode(self.query | {'cursor': stop})}"
        link = {"Link": f'<{following}>; rel="next"'} if stop < len(items) else {}
        self._json([describe(item) for item in items[start:stop]], link)

    def _content(self, content: bytes, headers: dict[str, str]) -> None:
        if self.fault and self.fault.kind == "corrupt":
            content = content[:-1] + bytes([content[-1] ^ 1])
        if match := re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")):
            span = f"bytes {match[1]}-{len(content) - 1}/{len(content)}"
            self._send(206, content[int(match[1]) :], headers | {"Content-Range": span})
        else:
            self._send(200, content, headers)

    def _json(self, document: object, headers: dict[str, str] | None = None) -> None:
        self._send(
            200, json.dumps(document).encode(), {"Content-Type": "application/json", **(headers or {})}
        )

    def _send(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for key, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.fault and self.fault.kind == "cut":
            body, self.close_connection = body[: len(body) // 2], True
        if self.command == "GET":
            self.wfile.write(body)


@pytest.fixture
def hub(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[LocalHub]:
    """The only hub that this process and its children can reach, with an empty cache and no token."""
    from huggingface_hub import constants

    server, home = LocalHub(), tmp_path_factory.mktemp("hub-home")
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    paths = {"HF_HOME": home, "HF_HUB_CACHE": home / "hub", "HF_TOKEN_PATH": home / "token"}
    for name, value in (paths | {"HF_ENDPOINT": server.url, "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, str(value))
    # The client read its environment when it was imported.
    for name, value in {
        **{name: str(path) for name, path in paths.items()},
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    yield server
    server.shutdown()
    server.server_close()
