"""Keeping a name as text in LaTeX, Markdown and a spreadsheet."""

import re
import unicodedata

_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    # After a row's \\, a bracket or a star would be read as its argument.
    **{char: f"{{{char}}}" for char in "[]*`'"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "²": "$^2$",
    "³": "$^3$",
    "…": r"\ldots{}",
    "–": "--",
    "—": "---",
    **dict(zip("ßøØæÆłŁ", (rf"\{name}{{}}" for name in ("ss", "o", "O", "ae", "AE", "l", "L")), strict=True)),
    **{
        char: "$\\" + unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda") + "$"
        for char in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
_LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex_text(text: str) -> str:
    """ASCII that any engine sets with its default fonts. A character that they lack becomes [U+4E2D]."""
    characters = unicodedata.normalize("NFC", _one_line(text).replace("--", "-\0-").replace("--", "-\0-"))
    return "".join("{}" if char == "\0" else _latex_character(char) for char in characters)


def markdown_text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", _one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    line = _one_line(text)
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def _latex_character(char: str) -> str:
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if re.match("[A-Za-z]", parts) and parts[1:] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[U+{ord(char):04X}]}}"
