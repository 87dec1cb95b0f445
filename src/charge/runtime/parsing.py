"""Values that are written the same way in an option and in a suite file."""

import re

from charge.errors import ChargeError


def parse_frames(text: str | None) -> slice:
    """`START:STOP`, where STOP is excluded and either may be left out. No text means every frame."""
    if text is None:
        return slice(None)
    match = re.fullmatch(r"\s*([0-9]{1,9})?\s*:\s*([0-9]{1,9})?\s*", text)
    if not match:
        raise ChargeError(f"--frames {text!r} is not START:STOP. For the first eight frames, write 0:8.")
    start, stop = (None if bound is None else int(bound) for bound in match.groups())
    if stop is not None and stop <= (start or 0):
        raise ChargeError(
            f"--frames {text} selects no frame. STOP is excluded, so make it greater than START."
        )
    return slice(start, stop)


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×]\s*([0-9]{1,9})\s*", text)):
        raise ChargeError(f"--size {text!r} is not WIDTHxHEIGHT. Write, for example, 256x108.")
    return int(match[1]), int(match[2])
