import os
import time
from functools import partial

import pytest

from panelist.reporting.worker import early_worker, made_by_two


def maker(parent, began, key):
    """The parent holds on to its first key until the worker has taken one."""
    if os.getpid() != parent:
        print("Not a reply.", flush=True)
        began.touch()
        if key == "crash":
            os._exit(1)
    while not began.exists():
        time.sleep(0.01)
    return key, os.getpid() == parent


@pytest.mark.parametrize(("last", "here"), [("b", False), ("crash", True)])
def test_the_worker_starts_at_the_end_and_what_it_drops_is_made_here(tmp_path, last, here):
    make = partial(maker, os.getpid(), tmp_path / "began")
    assert made_by_two(make, ["a", last]) == [("a", True), (last, here)]


def test_an_early_worker_imports_ahead_and_takes_work(tmp_path, monkeypatch):
    (tmp_path / "loaded_early.py").write_text("import os; os.mkdir(f'{__file__}.{os.getpid()}')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("panelist.reporting.worker.cores", lambda: 2)
    monkeypatch.setattr("gc.freeze", lambda: None)
    make = partial(maker, os.getpid(), tmp_path / "began")
    with early_worker("loaded_early"):
        assert made_by_two(make, ["a", "b"], alone=True) == [("a", True), ("b", False)]
    assert len(list(tmp_path.glob("loaded_early.py.*"))) == 2


def test_what_cannot_be_pickled_is_made_here():
    assert made_by_two(lambda key: key * 2, ["a", "b"]) == ["aa", "bb"]
