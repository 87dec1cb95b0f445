import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, "3000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, "None")],
)
def test_threads_spin_briefly_unless_the_user_has_chosen(given, expected):
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", "import charge, os; print(os.environ.get('GOMP_SPINCOUNT'))"]
    assert subprocess.check_output(command, env=others | given, text=True).strip() == expected
