"""What we add to viser's page: a style sheet, a zoom for pictures, and a canvas for the model."""

import json
from base64 import b64encode
from contextlib import suppress
from importlib.resources import files

import imagecodecs
import numpy as np
import viser
from viser._messages import RunJavascriptMessage

from charge.data.png import encode_png

_MOST_IN_FLIGHT = 6  # pictures
_PATIENCE_S = 60


class Page:
    def __init__(self, client: viser.ClientHandle, title: str) -> None:
        self._client, self._sent = client, 0
        style, script = (
            files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("css", "js")
        )
        self._run(f"const title = {json.dumps(title)}, style = {json.dumps(style)};\n{script}")

    def prefers_dark(self) -> bool:
        return self._stored("dark") == "true"

    def show_behind(self, image: np.ndarray | None, is_draft: bool) -> None:
        """Behind the 3D view. viser's own background shows nothing while pictures outrun the browser."""
        self._run(f"showBehind({json.dumps(None if image is None else data_uri(image, is_draft))})")
        self._sent += 1
        if self._sent % _MOST_IN_FLIGHT == 0:
            self._stored("dark")  # Any answer means that the browser has caught up, so no backlog can grow.

    def _stored(self, key: str) -> str | None:
        with suppress(RuntimeError, TimeoutError):  # The browser has left, is asleep or keeps no storage.
            return self._client.local_storage.get_item(key, timeout=_PATIENCE_S)
        return None

    def _run(self, source: str) -> None:
        self._client._websock_connection.queue_message(RunJavascriptMessage(source))
        self._client.flush()


def data_uri(image: np.ndarray, is_draft: bool) -> str:
    """Only a draft is lossy: compression must not be taken for a model's fault."""
    image = np.ascontiguousarray(image)
    kind, data = ("jpeg", imagecodecs.jpeg8_encode(image, 88)) if is_draft else ("png", encode_png(image))
    return f"data:image/{kind};base64,{b64encode(data).decode()}"
