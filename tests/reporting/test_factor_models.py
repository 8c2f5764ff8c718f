"""The sections of written, bifactor and method models, and of the items that differ."""

import polars as pl

import panelist
from tests.reporting.data import only
from tests.stats.factor.test_cfa_models import ITEMS, TABLE, THREE


def test_each_section_states_its_finding(tmp_path):
    reverse = ITEMS[1::4]
    items = [
        {"id": q, "text": f"I feel {q}.", "subscale": f"f{j // 4 + 1}", "reverse": q in reverse}
        for j, q in enumerate(ITEMS)
    ]
    scale = panelist.Instrument(name="three", options=dict.fromkeys(range(1, 6), ""), items=items)
    table, sections = (
        TABLE.with_columns(-pl.col(reverse) + 6),
        ["bifactor", "method_factors", "partial"],
    )
    made = panelist.report(
        table.filter(group="b").drop("group"),
        human=table.filter(group="a").drop("group"),
        instrument=scale,
        model="m",
        syntax=THREE,
        include=sections,
        exclude=only("syntax", *sections),
        out=tmp_path,
    )
    said = " ".join(made.findings)
    assert not made.absent and "The written model meets" in said
    assert f"{made.results['bifactor'][0].omega_hierarchical:.0%} of the variance" in said
    assert "these items differ: q3 (“I feel q3.”)" in said
    assert "is not shown to move the answers" in said
