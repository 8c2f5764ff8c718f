import panelist


def test_more_reasks_do_not_buy_the_rest_of_a_conversation_again(study, out, provider):
    design = {"ask": {"presentation": "sequential"}}
    provider.script = lambda asked: "No." if "Q1" in asked.items else None
    panelist.run(study(reasks=0, **design), out)
    data = panelist.run(study(reasks=1, **design), out)
    assert data.outcome.requests == 4 and data.answers.height == 12
    assert not data.calls.select("call_id", "attempt").is_duplicated().any()
    assert data.calls["current"].all()
