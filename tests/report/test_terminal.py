"""Results as a table on the terminal."""

from made_results import write_result

from charge.data.results import read_result
from charge.report.terminal import format_results


def test_folders_of_one_name_are_told_apart(tmp_path):
    paths = [
        write_result(tmp_path, None, psnr=psnr, provenance={"renders_path": f"/x/{method}/renders"})
        for method, psnr in (("ours", 20.0), ("theirs", 30.0))
    ]
    rows = [line.split()[:4] for line in format_results(*map(read_result, paths)).splitlines()[2:4]]
    assert rows == [["ours/renders", "dense", "6", "20.00"], ["theirs/renders", "dense", "6", "30.00"]]
