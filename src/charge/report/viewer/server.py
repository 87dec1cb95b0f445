"""A viser server that answers only its own page, and never opens a tunnel."""

import io
import socket
import warnings
from contextlib import redirect_stdout
from ipaddress import ip_address
from urllib.parse import urlsplit

import viser
from viser.infra import WebsockClientConnection

from charge.errors import ChargeError

DEFAULT_PORT = 8080
_POLICY_VIOLATION = 1008


class Server(viser.ViserServer):
    def __init__(self, host: str, port: int | None, label: str) -> None:
        """Without a port, the first free one from `DEFAULT_PORT`."""
        _require_address(host, port or 0)
        # A browser may leave while a picture is being drawn for it.
        warnings.filterwarnings("ignore", "Queued a .* on a closed connection")
        with redirect_stdout(io.StringIO()):  # viser's banner
            super().__init__(host, DEFAULT_PORT if port is None else port, label, verbose=False)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"
        self.is_private = _is_loopback(host)
        self._websock_server.on_client_connect(self._refuse_other_sites)

    def request_share_url(self, verbose: bool = True) -> None:
        """Hiding the share button is not enough, because any client can send its request."""

    def disconnect_clients(self) -> None:
        self._websock_server.disconnect_all_clients()

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()

    async def _refuse_other_sites(self, client: WebsockClientConnection) -> None:
        # A browser lets any site open a WebSocket to loopback. This runs before anything is sent.
        connection = self._websock_server._live_connections[client.client_id]
        assert connection.request
        headers = connection.request.headers
        if not is_own_page(headers.get("Origin"), headers.get("Host", ""), self.is_private):
            await connection.close(_POLICY_VIOLATION, "Open the address that charge view printed.")


def is_own_page(origin: str | None, host: str, is_private: bool) -> bool:
    """Judged by a request's headers. Another site can point its own name at loopback, so names count too."""
    same_site = origin is None or urlsplit(origin).netloc == host
    return same_site and (not is_private or _is_loopback(urlsplit(f"//{host}").hostname or ""))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _require_address(host: str, port: int) -> None:
    """Given one that it cannot use, viser takes another port without a word, or waits for ever."""
    if not host:
        raise ChargeError("--host is empty. Give 127.0.0.1 for this computer, or 0.0.0.0 for the network.")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0].rstrip(".")
        where = f"{host}, port {port}" if port else host
        raise ChargeError(f"Cannot listen on {where}: {cause}. Choose another --port or --host.") from None
