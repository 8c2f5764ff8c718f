"""What a run says of itself, and refuses before any call."""

import pytest

import panelist
from tests.itemlab.writer import item


def test_drawn_scores_are_not_described_as_merely_read(study):
    (estimate,) = panelist.plan(study(ask={"format": "distribution"})).estimates
    assert "seeded draw" in estimate.method


def test_an_embedded_model_refuses_in_plan_what_it_cannot_do(study):
    model = {"backend": "embedded", "base_url": None}
    with pytest.raises(panelist.InputError, match="before"):
        panelist.plan(study(model, ask={"explanation": "before"}))


def test_status_counts_the_item_labs_calls(provider, out):
    provider.script = lambda asked: item()
    panelist.generate_items(["pay"], [{"name": "m", "base_url": provider.url}], out=out)
    state = panelist.status(out)
    assert (state.finished_calls, state.remaining_calls) == (len(provider.asked), 0)
