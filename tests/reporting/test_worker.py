import os
import time
from functools import partial

import pytest

from panelist.reporting.worker import made_by_two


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


def test_what_cannot_be_pickled_is_made_here():
    assert made_by_two(lambda key: key * 2, ["a", "b"]) == ["aa", "bb"]
