"""All that the manual names exists: its links, commands, options, functions and files."""

import pkgutil
import re
import shlex
import tomllib
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import charge
from charge.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
OPTIONS = {
    name: {"--help"} | {option for it in command.params for option in (*it.opts, *it.secondary_opts)}
    for name, command in get_command(app).commands.items()
}
OPTIONS_OF_OTHER_PROGRAMS = {"--constraint", "--eval"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or []))]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    headings = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_lines(page):
    code = (token.content for token in tokens(page) if token.type in ("code_inline", "code_block", "fence"))
    return [line.strip() for text in code for line in text.splitlines()]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    for target in filter(None, targets):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@every_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_leads_to_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}
    assert set(ROOT.glob("docs/images/*")) <= {path for page in PAGES for path, _ in links(page)}


@every_page
def test_commands_and_options_exist(page):
    any_option = OPTIONS_OF_OTHER_PROGRAMS.union(*OPTIONS.values())
    for line in code_lines(page):
        if re.match(r"charge [a-z]", line):
            _, command, *words = shlex.split(line, comments=True)
            assert {word for word in words if word.startswith("--")} <= OPTIONS[command]
        elif line.startswith("--"):
            assert set(re.findall(r"--[\w-]+", line)) <= any_option


def test_every_command_and_public_function_is_shown():
    code = "\n".join(line for page in PAGES for line in code_lines(page))
    assert set(OPTIONS) - {"demo"} <= set(re.findall(r"charge ([\w-]+)", code))
    assert {name for name in charge.__all__ if name.islower()} <= set(re.findall(r"charge\.(\w+)", code))


@every_page
def test_python_names_files_and_extras_exist(page):
    code = "\n".join(code_lines(page))
    not_python = {"charge.json", "charge.static_models"}
    for name in set(re.findall(r"(?<![\w/-])charge(?:\.\w+)+", code)) - not_python:
        assert pkgutil.resolve_name(name)
    for path in re.findall(r"(?<![\w./<-])(?:\w+/)+\w+\.(?:py|toml)", code):
        assert (ROOT / path).exists() or (ROOT / "src/charge" / path).exists()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r'pip install "\.\[(\w+)\]"', code)) <= extras.keys()


def test_the_pages_that_code_and_messages_name_exist():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("benchmarks/**/*.py"), *ROOT.glob("suites/*")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named <= {page.relative_to(ROOT).as_posix() for page in PAGES}
