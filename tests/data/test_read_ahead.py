import pickle
import threading
from collections import Counter

import numpy as np
import pytest
import tiny_scene as tiny

import charge
from charge.data.view import View


@pytest.fixture
def views(tiny_scene):
    return charge.open_scene(tiny_scene).task("dense").train


@pytest.fixture
def reads(monkeypatch):
    """Each file that is read: its view, its modality, and whether another thread read it."""
    found, read = [], View._read

    def noting(view, modality):
        found.append((view.name, modality, threading.current_thread() is not threading.main_thread()))
        return read(view, modality)

    monkeypatch.setattr(View, "_read", noting)
    return found


def test_a_loop_gets_its_own_arrays_and_each_file_is_read_once(views, reads):
    for view in views:
        assert np.array_equal(view.rgb(), tiny.truth(view.camera_name, view.frame))
        assert np.array_equal(view.dynamic_mask(), tiny.MASK)
    assert Counter(early for _, _, early in reads) == {False: 4, True: 8}


def test_nothing_is_read_early_for_a_loop_that_skips_or_only_lists(views, reads):
    for view in list(views):
        view.rgb()
    for view in views:
        if view.frame == 405:
            view.rgb()
    assert [early for _, _, early in reads] == [False] * 8


def test_a_view_within_a_loop_can_be_read_again_kept_and_sent(views):
    kept = []
    for view in views:
        view.rgb()[:] = 0
        kept += [(view, view.rgb()), (view, pickle.loads(pickle.dumps(view)).rgb())]
    for view, rgb in kept:
        assert np.array_equal(rgb, tiny.truth(view.camera_name, view.frame)) and np.array_equal(
            rgb, view.rgb()
        )


def test_a_bad_file_fails_at_its_own_view_and_only_if_asked_for(views):
    views[4].path().write_bytes(b"cut")
    assert len([view.rgb() for row, view in enumerate(views) if row != 4]) == 5
    seen = []
    with pytest.raises(charge.ChargeError, match=r"Dense_00_01/frame_0405\.png"):
        seen.extend(view.rgb() for view in views)
    assert len(seen) == 4
