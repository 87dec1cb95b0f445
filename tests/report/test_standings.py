"""What is averaged, ranked and said, judged by the site's own tables."""

import re
import shutil

import numpy as np
import pytest
from made_results import read_table, write_result
from scipy import stats

import charge
from charge.data.files import write_json
from charge.data.results import Hole, Holes
from charge.report.site.paper import quoted
from charge.report.site.plot_pdf import PdfWriter


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def report(runs, tmp_path, monkeypatch):
    """Writes the site, and gives a table's rows that are not quoted."""
    monkeypatch.setattr(PdfWriter, "draw", lambda *_: b"")  # most of the time, and tested elsewhere

    def build(table="table3", **options):
        charge.write_report(runs, tmp_path / "site", **options)
        build.text = (tmp_path / "site/tables" / f"{table}.md").read_text()
        return [row for row in read_table(tmp_path / "site", table) if row["status"] != "quoted"]

    return build


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_mean_weighs_scenes_equally_whatever_their_seeds_and_views(runs, report):
    for seed, psnr in enumerate((19.0, 20.0, 24.0)):
        write_result(runs, scene="s1", psnr=psnr, seed=seed, frames=9)
    write_result(runs, scene="s2", psnr=30.0)
    write_result(runs, scene="s3", psnr=27.0)
    [row] = report()
    assert float(row["psnr"]) == pytest.approx(26)
    assert float(row["psnr_ci95"]) == pytest.approx(stats.t.ppf(0.975, 2) * stats.sem([21, 30, 27]))
    assert fields([row], "scenes", "views", "runs", "best_in") == [("3", "30", "5", "")]
    assert "| quick | none | 30 s (cpu) | 1.5 GB | 12 MB |" in report.text
    by_scene = report("table3-by-scene")
    assert fields(by_scene, "scene", "psnr") == [("s1", "21.0"), ("s2", "30.0"), ("s3", "27.0")]
    assert float(by_scene[0]["psnr_ci95"]) == pytest.approx(stats.t.ppf(0.975, 2) * stats.sem([19, 20, 24]))


def test_the_static_benchmark_averages_instants(runs, report):
    for method, shift in (("a", 0), ("b", 0.1)):
        for scene, frames, value in (("s1", 1, 0.2), ("s2", 3, 0.6)):
            scores = {"auc_5": value + shift, "abs_rel": value + shift}
            write_result(runs, method, scene, frames=frames, scores=scores, static=True, failures={"lost": 2})
    rows = report("table5")
    assert [float(row["auc_5"]) for row in rows] == pytest.approx([0.5, 0.6])
    assert fields(rows, "best_in", "views") == [("abs_rel", "4"), ("auc_5", "4")]
    assert "which count against the means: 2 lost" in report.text


def test_the_best_follows_each_scores_direction_and_is_never_the_papers(runs, report, tmp_path):
    write_result(runs, "a", scores={"psnr": 11.0, "lpips": 0.9, "ssim": 0.50001, "fov_overlap": 0.1})
    write_result(runs, "b", scores={"psnr": 10.0, "lpips": 0.8, "ssim": 0.50002, "fov_overlap": 0.2})
    assert fields(report(), "best_in") == [("psnr ssim",), ("ssim lpips",)]
    papers = [row for row in read_table(tmp_path / "site") if row["status"] == "quoted"]
    assert fields(papers, "method", "psnr", "best_in")[2] == ("Ex4DGS", "29.75", "")


@pytest.mark.parametrize(
    "change",
    [
        {"protocol": {"id": "p2"}},
        {"protocol": {"image_sizes": [[32, 20]]}},
        {"protocol": {"view_set": "other"}},
        {"protocol": {"train_view_set": "other"}},
        {"coverage": {"complete": False, "frames": [3, 9]}},
    ],
)
def test_an_incomparable_result_stands_apart_however_good(runs, report, change):
    write_result(runs, "a", psnr=20.0)
    write_result(runs, "b", psnr=21.0)
    write_result(runs, "a", psnr=50.0, seed=1, **change)
    expected = [
        ("a", "ranked", "20.0", ""),
        ("b", "ranked", "21.0", "psnr lpips"),
        ("a", "apart", "50.0", ""),
    ]
    assert fields(report(), "method", "status", "psnr", "best_in") == expected


@pytest.mark.parametrize("protocol", [{"id": "p2"}, {"image_sizes": [[32, 20]]}])
def test_scenes_of_other_protocols_or_sizes_are_not_averaged(runs, report, protocol):
    write_result(runs, scene="s1", psnr=20.0)
    write_result(runs, scene="s2", psnr=30.0, protocol=protocol)
    assert fields(report(), "psnr") == [("20.0",), ("30.0",)]


def test_skipping_a_hard_scene_or_its_score_wins_nothing(runs, report):
    for method, psnr in (("a", 20.0), ("b", 21.0)):
        write_result(runs, method, "easy", psnr=psnr + 10)
        write_result(runs, method, "hard", psnr=psnr)
    write_result(runs, "c", "easy", psnr=35.0)
    write_result(runs, "d", "easy", psnr=90.0)
    write_result(runs, "d", "hard", scores={"psnr": 10.0})
    assert fields(report(), "method", "status", "best_in", "short_in") == [
        ("a", "ranked", "", ""),
        ("b", "ranked", "lpips", ""),
        ("d", "ranked", "psnr", "lpips fov_overlap"),
        ("c", "incomplete", "", ""),
    ]
    assert "c: No comparable result for hard." in report.text
    assert fields(report("table3-by-scene"), "method", "best_in")[3] == ("d", "psnr lpips")


def test_holes_are_shown_and_unrank_their_method_until_filled(runs, report):
    write_result(runs, "a", psnr=30.0)
    write_result(runs, "b", psnr=20.0)
    write_json(runs / "holes.json", Holes(holes=[Hole("a", "s1", "dense", 1, "The loss was NaN.")]))
    rows = report(holes=[Hole("c", "s1", "dense", 0, "Out of memory.")])
    assert fields(rows, "method", "status", "holes", "psnr") == [
        ("b", "ranked", "0", "20.0"),
        ("a", "incomplete", "1", "30.0"),
        ("c", "incomplete", "1", ""),
    ]
    assert "The loss was NaN." in report.text and "Out of memory." in report.text
    write_result(runs, "a", psnr=32.0, seed=1)
    assert fields(report(), "status", "psnr") == [("ranked", "31.0"), ("ranked", "20.0")]


def test_a_labelled_run_neither_fills_nor_suffers_its_namesakes_hole(runs, report):
    write_result(runs, "m:A", psnr=20.0, file="s1/dense/m.A/seed-0/result.json")
    write_result(runs, "m:A", psnr=22.0, seed=1, file="s1/dense/m.A/seed-1/result.json")
    write_result(
        runs, "m:A", psnr=30.0, run={"settings": {"k": 9}}, file="s1/dense/m.A+big/seed-0/result.json"
    )
    rows = report(holes=[Hole("m:A+big", "s1", "dense", 1, "The loss was NaN.")])
    assert fields(rows, "method", "status", "psnr") == [
        ("m:A", "ranked", "21.0"),
        ("m:A+big", "incomplete", "30.0"),
    ]


def test_a_hole_unranks_its_method_under_the_protocol_that_it_ran_with(runs, report):
    for method in "ab":
        write_result(runs, method)
    write_result(runs, "c", protocol={"id": "p2"})
    rows = report(holes=[Hole("c", "s1", "dense", 1, "Out of memory.")])
    assert fields(rows, "method", "status")[2:] == [("c", "incomplete")]


def test_a_holes_reason_gives_away_no_folder(runs, report, tmp_path):
    write_result(runs)
    reason = r"runs/s1/dense failed: '/home/zoe/x/a.png' and C:\Users\zoe\b.png, at https://host/a/b/c"
    report(holes=[Hole("a", "s1", "dense", 1, reason)])
    assert "runs/s1/dense failed: '…/a.png' and …/b.png, at https://host/a/b/c" in report.text
    assert not any(b"zoe" in path.read_bytes() for path in (tmp_path / "site").rglob("*.*"))


def test_a_report_of_holes_alone(tmp_path):
    holes = [Hole("a", "s1", "sparse-3", 0, "No GPU."), Hole("vggt", "s1", "dense", 0, "No weights.", True)]
    page = charge.write_report([], tmp_path, holes=holes).read_text()
    assert "No GPU." in page and "No weights." in page
    assert read_table(tmp_path, "table5")[0]["status"] == "incomplete"


def test_a_steady_margin_is_clear_although_scenes_differ_by_more(runs, report):
    base, gain = np.array([15.0, 25, 35, 22]), np.array([0.5, 0.6, 0.4, 0.5])
    for scene in range(4):
        write_result(runs, "a", f"s{scene}", psnr=base[scene])
        write_result(runs, "b", f"s{scene}", psnr=base[scene] + gain[scene])
    report()
    width = stats.ttest_rel(base + gain, base).confidence_interval().high - 0.5
    assert (
        f"b leads a in PSNR by 0.50 ± {width:.2f} dB" in report.text and "is more than noise" in report.text
    )
    for scene, erratic in enumerate((5, -7, 4, -6)):
        write_result(runs, "c", f"s{scene}", psnr=base[scene] + erratic)
    report()
    assert "Its margin over c is within noise" in report.text


def test_frames_are_not_samples_and_seeds_are(runs, report):
    write_result(runs, "a", psnr=20.0, frames=500)
    write_result(runs, "b", psnr=25.0, frames=500)
    assert fields(report(), "psnr_ci95") == [("",), ("",)]
    assert "needs several scenes, or several seeds" in report.text
    write_result(runs, "a", psnr=24.0, seed=1, frames=500)
    write_result(runs, "b", psnr=23.0, seed=1, frames=500)
    report()
    assert "over seeds, in this one scene). Its margin over a is within noise" in report.text


def test_a_copy_or_a_second_scoring_is_not_another_seed(runs, report):
    first = write_result(runs, psnr=20.0)
    shutil.copy(first, runs / "copy.json")
    write_result(runs, scores={"psnr": 20.0})
    write_result(runs, scores={"psnr": 20.00001})
    assert fields(report(), "runs", "psnr", "psnr_ci95", "lpips") == [("1", "20.0", "", "0.05")]


def test_metrics_that_were_scored_one_at_a_time_share_a_row(runs, report):
    theirs = {"renders_path": "/x/theirs"}
    write_result(runs, None, scores={"psnr": 20.0, "ssim": 0.5}, provenance=theirs)
    write_result(runs, None, scores={"lpips": 0.25}, provenance=theirs)
    assert fields(report(), "method", "runs", "psnr", "ssim", "lpips") == [
        ("theirs", "1", "20.0", "0.5", "0.25")
    ]


def test_each_imported_data_set_has_its_own_mean_and_names_its_scenes(runs, report, tmp_path):
    for data_set, scene, psnr, size in (
        ("dycheck", "apple", 10.0, [40, 64]),
        ("dycheck", "wheel", 14.0, [64, 40]),
        ("d-nerf", "lego", 30.0, [64, 40]),
    ):
        write_result(runs, "a", scene, "default", psnr, data_set=data_set, protocol={"image_sizes": [size]})
    assert fields(report("other"), "data_set", "status", "psnr", "scene_names") == [
        ("dycheck", "ranked", "12.0", "apple; wheel"),
        ("d-nerf", "ranked", "30.0", "lego"),
    ]
    for name in ("index.html", "tables/other.md", "tables/other.tex"):
        assert "The 2 scenes are apple, wheel." in (tmp_path / "site" / name).read_text()


def test_two_versions_of_one_method_are_named_by_their_folders(runs, report):
    for version, psnr in (("old", 20.0), ("new", 25.0)):
        for scene, seed in (("s1", 0), ("s1", 1), ("s2", 0)):
            write_result(
                runs, "a", scene, psnr=psnr, seed=seed, file=f"{version}/{scene}/seed{seed}/result.json"
            )
    assert fields(report(), "method", "runs", "psnr") == [("a [new]", "3", "25.0"), ("a [old]", "3", "20.0")]


def test_many_changed_settings_are_listed_in_a_note(runs, report):
    for value in (1, 2):
        write_result(runs, run={"settings": dict.fromkeys("wxyz", value)})
    assert len(report()) == 2 and "It has w=2, x=2, y=2, z=2." in report.text


def test_presets_settings_and_side_inputs_make_rows_of_their_own(runs, report):
    write_result(runs, run={"settings": {"steps": 1, "device": "cpu"}})
    write_result(runs, seed=1, run={"settings": {"steps": 1, "device": "cuda"}})
    write_result(runs, run={"settings": {"steps": 2}})
    write_result(runs, run={"preset": "paper"})
    write_result(runs, run={"side_inputs": ["depth"]})
    write_result(runs, None, side_inputs=["depth"], provenance={"renders_path": "/x/theirs"})
    assert fields(report(), "method", "runs", "side_inputs") == [
        ("a (paper)", "1", "none"),
        ("a (quick) + true depth", "1", "depth"),
        ("a (quick, steps=1)", "2", "none"),
        ("a (quick, steps=2)", "1", "none"),
        ("theirs + true depth", "1", "depth"),
    ]


@pytest.mark.parametrize(
    ("renders", "file", "names"),
    [
        ("/x/{m}/{s}/dense/renders", "{m}{s}/result.json", ["ours", "theirs"]),
        ("/x/{s}/{m}_{s}_dense", "r{m}{s}.json", ["ours", "theirs"]),
        ("/x/{m}/v1/{s}", "r{m}{s}.json", ["ours/v1", "theirs/v1"]),
        (r"C:\x\{m}\{s}\test", "{m}{s}/result.json", ["ours", "theirs"]),
        ("/x/renders", "{s}-{m}.json", ["ours", "theirs"]),
        (None, "{m}/{s}.json", ["ours", "theirs"]),
    ],
)
def test_renders_made_elsewhere_are_named_by_their_paths(runs, report, renders, file, names):
    for m, psnr in (("ours", 20.0), ("theirs", 30.0)):
        for s in ("050_0130", "robot"):
            provenance = {"renders_path": renders and renders.format(m=m, s=s)}
            write_result(runs, None, s, psnr=psnr, provenance=provenance, file=file.format(m=m, s=s))
    assert fields(report(), "method", "scenes", "psnr") == [(names[0], "2", "20.0"), (names[1], "2", "30.0")]


def test_a_guessed_name_never_joins_a_real_methods_row_and_a_given_one_wins(runs, report):
    write_result(runs, "stg")
    theirs = write_result(runs, None, psnr=30.0, provenance={"renders_path": "/x/stg"})
    assert fields(report(), "method") == [("stg",), ("stg (2)",)]
    assert fields(report(names={theirs.parent: "Official"}), "method") == [("Official",), ("stg",)]


def test_other_tasks_unknown_scores_and_null_scores_are_shown(runs, report):
    for method in "ab":
        write_result(runs, method, task="default", scores={"psnr_covisible": 9.0, "psnr_d": None, "new": 1.0})
    assert fields(report("other"), "psnr_d", "new", "best_in") == [("", "1.0", "psnr_covisible")] * 2


def test_a_scenes_page_leads_to_its_other_tasks_and_to_its_tasks_other_scenes(runs, report, tmp_path):
    for scene in ("s1", "s2"):
        for task in ("dense", "sparse-3"):
            write_result(runs, scene=scene, task=task)
    report()
    page = next(tmp_path.glob("site/compare/s1-dense-*")).read_text()
    assert re.findall(r'<option value="../compare/(.*?)-\w+\.html', page) == [
        "s1-dense",
        "s2-dense",
        "s1-sparse-3",
    ]


def test_a_row_that_mixes_versions_of_a_plug_in_says_so(runs, report):
    for scene, code in (("s1", "old"), ("s2", "new")):
        write_result(runs, "m:A", scene, run={"code": code})
    report()
    assert "m:A: Its code changed between its runs, which are of 2 versions." in report.text


def test_the_quoted_figures_are_the_papers(shared):
    lines = (shared / "paper.txt").read_text().splitlines()
    printed = [re.findall(r"\d+\.\d+", line) for line in lines if re.search(r"\[\d+\]\t.*\d\.\d\d", line)]
    mono = [f"mono-{path}-{speed}" for path in ("spline", "random-walk") for speed in ("fast", "slow")]
    sparse = ["sparse-3", "sparse-6", "sparse-9"]
    tables = [(False, task) for task in ["dense", *mono, *sparse]] + [(True, t) for t in [*sparse, "dense"]]
    ours = [list(figures.values()) for table in tables for figures in quoted(*table).values()]
    assert len(ours) == 44 and ours == printed[-44:]
