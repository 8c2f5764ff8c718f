import os
from contextlib import closing, suppress
from itertools import count

import polars as pl

from panelist.dataset.calls import recorder
from panelist.dataset.calls.attempt import Attempt
from panelist.dataset.calls.journal import recover
from panelist.dataset.layout import Layout
from panelist.dataset.manifest import Manifest


class Killed(BaseException):
    pass


def test_a_kill_while_a_part_is_sealed_leaves_each_attempt_once(tmp_path, monkeypatch):
    """A call in flight moves from one part's journal to the next."""
    monkeypatch.setattr(recorder, "_PART_BYTES", 1)
    for fatal in count():
        layout, steps = Layout(tmp_path / str(fatal)), count(-fatal)

        def mortal(act, steps=steps):
            def step(*arguments):
                if not next(steps):
                    raise Killed
                return act(*arguments)

            return step

        survived = False
        with closing(recorder.Recorder(layout, Manifest(name="a"), "answers", "1of1")) as writer:
            writer.announce(Attempt(call_id="flying", attempt=1, labels={}, status="lost"))
            writer.record(Attempt(call_id="landed", attempt=1, labels={}, reply="Yes."))
            with monkeypatch.context() as patch, suppress(Killed):
                for name in ("unlink", "rename", "replace"):
                    patch.setattr(os, name, mortal(getattr(os, name)))
                writer.write(None)
                survived = True
        for path in layout.journals():
            recover(layout, path)
        calls = [c for path in layout.parts("calls") for c in pl.read_parquet(path)["call_id"]]
        assert sorted(calls) == ["flying", "landed"]
        if survived:
            break
    assert fatal > 2
