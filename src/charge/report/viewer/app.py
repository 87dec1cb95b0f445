"""The running viewer: a server, and a session for each browser."""

from contextlib import ExitStack, suppress
from threading import Event, Thread

import viser

from charge.report.viewer.controls import set_theme
from charge.report.viewer.exhibit import Exhibit
from charge.report.viewer.server import Server
from charge.report.viewer.session import Session
from charge.runtime.progress import notify


class Viewer:
    """Serves from threads of its own until it is closed. It is also a context manager."""

    def __init__(self, exhibit: Exhibit, host: str, port: int | None, resources: ExitStack) -> None:
        """`resources` are released once no session needs them."""
        self._exhibit, self._closed = exhibit, Event()
        self._sessions: dict[int, tuple[Event, Thread]] = {}
        self._server = server = Server(host, port, exhibit.title)
        self._resources = resources.pop_all()
        self.url = server.url
        if not server.is_private:
            notify(f"Warning: there is no password. Anyone who can reach {self.url} can see this scene.")
        set_theme(server.gui, is_dark=False)
        # Nothing here is lit, and lights cost the browser time.
        server.scene.configure_default_lights(False, cast_shadow=False)
        server.scene.configure_environment_map(None)
        server.on_client_connect(self._open_session)
        server.on_client_disconnect(self._close_session)

    def wait(self) -> None:
        """Serve until Ctrl-C, or until another thread closes the viewer."""
        with self, suppress(KeyboardInterrupt):
            notify(f"Open {self.url} in a browser. Ctrl-C stops the viewer.")
            while not self._closed.wait(1):  # On Windows, Ctrl-C does not end a wait without a timeout.
                pass

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        sessions = list(self._sessions.values())
        for closed, _ in sessions:
            closed.set()
        self._server.disconnect_clients()  # which wakes a session that awaits an answer
        for _, thread in sessions:
            thread.join()
        self._server.stop()  # only now, because sending to a stopped server fails
        self._resources.close()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open_session(self, client: viser.ClientHandle) -> None:
        if self._closed.is_set():
            return
        closed = Event()
        thread = Thread(target=lambda: Session(client, self._exhibit, closed).run(), daemon=True)
        thread.start()
        alive = {key: session for key, session in self._sessions.items() if session[1].is_alive()}
        self._sessions = alive | {client.client_id: (closed, thread)}

    async def _close_session(self, client: viser.ClientHandle) -> None:
        if session := self._sessions.get(client.client_id):
            session[0].set()
