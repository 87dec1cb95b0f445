"""The command, its folder, and the tables and plots as files."""

import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_results import AWKWARD_NAMES, read_table, write_result
from markdown_it import MarkdownIt

import charge
from charge.report.site.escaping import latex_text, markdown_text


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    for place, name in enumerate(AWKWARD_NAMES):
        for scene in AWKWARD_NAMES[1:3]:
            run = {"preset": name, "device": name, "reimplementation": True}
            write_result(root / "runs", name, scene, psnr=20.0 + place, run=run, notes=[f"{name}\n{name}"])
    write_result(root / "runs", "<static>", scores={"delta_1_25": 0.5, "nvs_targets_psnr": 9}, static=True)
    return charge.write_report(root / "runs", root / "site").parent


def test_names_stay_text_in_a_spreadsheet(awkward):
    rows = read_table(awkward, "table3-by-scene")
    assert {row["method"] for row in rows} == {name.replace("=1", "'=1") for name in AWKWARD_NAMES}
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_names_stay_text_in_markdown(awkward):
    tokens = MarkdownIt("commonmark").enable("table").parse((awkward / "tables/table3.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {
        "text",
        "strong_open",
        "strong_close",
    }
    assert set(AWKWARD_NAMES) <= {"".join(child.content for child in children) for children in inline}


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1))
def test_any_name_survives_a_markdown_cell(name):
    tokens = MarkdownIt("commonmark").enable("table").parse(f"| {markdown_text(name)} |\n| --- |")
    [cell] = [token.children for token in tokens if token.type == "inline"]
    assert [(child.type, child.content) for child in cell] == [("text", name)]


def test_latex_is_escaped():
    assert (
        latex_text("a&b_c 100% <é>--\n猫") == r"a\&b\_c 100\% \textless{}\'{e}\textgreater{}-{}- {[U+732B]}"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    every_character = latex_text(" ".join(map(chr, [*range(0x250), *range(0x370, 0x400), 0x2014, 0x1F600])))
    document = (awkward / "tables/all.tex").read_text(encoding="ascii")
    (tmp_path / "all.tex").write_text(
        document.replace(r"\end{document}", every_character + r"\end{document}")
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (tmp_path / "all.log").read_text(errors="replace")
    for name in ("table3", "table5", "table3-by-scene"):
        assert (awkward / f"tables/{name}.tex").read_text() in document


def test_every_plot_is_a_pdf_with_embedded_fonts(awkward):
    plots = sorted((awkward / "plots").iterdir())
    assert {path.name.partition("-")[0] for path in plots} == {"difficulty", "time", "training"}
    for data in (path.read_bytes() for path in plots):
        assert data.startswith(b"%PDF") and b"/FontFile2" in data and b"/Type3" not in data


def test_the_site_holds_no_path_of_this_machine_and_no_broken_link(awkward):
    for page in awkward.rglob("*.html"):
        text = page.read_text()
        assert str(awkward.parent) not in text and "/gone/" not in text
        for link in re.findall(r'(?:href|src)="([^"#]+)', text):
            assert (page.parent / link).is_file(), link


def test_a_new_report_replaces_the_last_and_keeps_other_files(tmp_path):
    first, second = write_result(tmp_path, task="sparse-3"), write_result(tmp_path, scene="s2")
    charge.write_report(first, tmp_path)
    (tmp_path / "tables/mine.tex").write_text("mine")
    charge.write_report(second, tmp_path)
    assert not list(tmp_path.rglob("*table4*")) and not list(tmp_path.rglob("*s1*"))
    assert (tmp_path / "tables/mine.tex").exists() and first.exists()


def test_someone_elses_page_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(charge.ChargeError, match="no report made it"):
        charge.write_report(write_result(tmp_path), tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (lambda text: text.replace('"camera":', '"cam":'), "lacks a field"),
        (lambda text: text.replace('"frame": 1, "psnr": 20.0', '"frame": 1, "psnr": [1]'), "wrong value"),
        (lambda text: text.replace('"psnr": 20.0', '"psnr": NaN'), "not valid JSON"),
        (lambda text: text.replace("[[64, 40]]", "[]"), "image_sizes"),
    ],
)
def test_a_damaged_result_is_named_and_never_skipped(tmp_path, damage, message):
    write_result(tmp_path / "runs")
    path = write_result(tmp_path / "runs", "b", file="b.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(charge.ChargeError, match=rf"b\.json.*{message}"):
        charge.write_report(tmp_path / "runs", tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_the_command(tmp_path):
    def report(*arguments):
        command = [sys.executable, "-m", "charge", "report", *arguments, "--out", "site"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "runs/unfinished").mkdir(parents=True)
    (tmp_path / "runs/unfinished/run.json").write_text("{}")
    (tmp_path / "runs/cameras.json").write_text("[1, 2]")
    (tmp_path / "runs/loop").symlink_to(tmp_path / "runs")
    refused = report("runs")
    assert refused.returncode and "No result was found in runs" in refused.stderr
    assert "Traceback" not in refused.stderr
    path = write_result(tmp_path / "runs", None)
    done = report("runs", path, "--name", f"Ours={path}", "--title", "A <b> title")
    assert done.stdout == "site/index.html\n" and "runs/unfinished: the run has not finished" in done.stderr
    assert "A &lt;b&gt; title" in (tmp_path / "site/index.html").read_text()
    assert read_table(tmp_path / "site")[0].items() >= {"method": "Ours", "runs": "1"}.items()
