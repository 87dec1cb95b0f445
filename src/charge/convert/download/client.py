"""Calls to the hub: waiting out its limits, several at once, and its failures in a user's words."""

import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import TypeVar

from huggingface_hub import constants, errors

from charge.errors import ChargeError
from charge.runtime.progress import notify

Item = TypeVar("Item")
Output = TypeVar("Output")

# Between tries, each of which the client repeats for up to 23 s. The hub's limits last five minutes.
_LIMIT_PAUSES_S = 2, 15, 60, 240
_OUTAGE_PAUSES_S = 2, 15
# The client reports a short file as OSError, a failed forced download as ValueError, and Xet as the last two.
_CLIENT_ERRORS = errors.HTTPError, OSError, ValueError, RuntimeError, errors.XetDownloadError
RESUME = "Run the same command again: it keeps the files that have arrived."


class HubError(ChargeError):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple:
        return HubError, (str(self), self.status)


def ask_hub(what: str, call: Callable[[], Output], first_contact: bool = False) -> Output:
    """`call()`, tried again while the hub is busy or away. `what` names its subject in messages."""
    tries = 0
    while True:
        try:
            return call()
        except _CLIENT_ERRORS as raised:
            if isinstance(raised, OSError) and raised.errno and not raised.__cause__:
                raise  # our own disk, and not the hub
            error = _first_cause(raised)
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        is_outage = status >= 500 if status else not first_contact
        pauses_s = _LIMIT_PAUSES_S if status == 429 else _OUTAGE_PAUSES_S if is_outage else ()
        if tries >= len(pauses_s):
            raise HubError(f"{what}: {_explain(error, status)}", status)
        notify(f"{what}: {f'HTTP {status}' if status else 'no answer'}. Trying again in {pauses_s[tries]} s.")
        time.sleep(pauses_s[tries])
        tries += 1


def map_calls(function: Callable[[Item], Output], items: Iterable[Item], threads: int) -> Iterator[Output]:
    """Like `map`. Unlike with `map_threaded`, Ctrl-C does not wait for a thread that sleeps out a 429."""
    failed = Event()

    def attempt(item: Item) -> Output | Exception | None:
        try:
            return None if failed.is_set() else function(item)
        except Exception as error:
            failed.set()
            return error

    failures = []
    with ThreadPool(threads) as pool:
        for outcome in pool.imap(attempt, items):
            if isinstance(outcome, Exception):
                failures.append(outcome)
            elif not failed.is_set():
                yield outcome  # type: ignore[misc]
    if failures:
        raise failures[0]


def _first_cause(error: BaseException) -> BaseException:
    while error.__cause__ and not isinstance(error, errors.HTTPError):
        error = error.__cause__
    return error


def _explain(error: BaseException, status: int | None) -> str:
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "the hub's offline mode is on. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE."
    if isinstance(error, errors.GatedRepoError):
        return (
            f"the repository is gated. Accept its terms on {constants.ENDPOINT}, "
            "then set HF_TOKEN or run `hf auth login`."
        )
    if status in (401, 403):
        return f"the hub refused access (HTTP {status}). Check HF_TOKEN, or run `hf auth login` again."
    if status == 429:
        return f"the hub keeps limiting requests (HTTP 429). A token in HF_TOKEN raises the limit. {RESUME}"
    if status:
        return f"{constants.ENDPOINT} answered HTTP {status}. Check HF_ENDPOINT, if it is set. {RESUME}"
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return (
        f"the transfer from {constants.ENDPOINT} failed ({cause}). "
        f"Check the connection, and HF_ENDPOINT if it is set. {RESUME}"
    )
