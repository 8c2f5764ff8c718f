"""A call whose prompt the server shortened is never `ok`, and one that it read whole is."""

import pytest
from aiohttp import web

import panelist
from panelist.engine.stops import RunStopped
from tests.provider import Provider, completion, error

ITEMS = [{"id": f"Q{n}", "text": f"I felt calm on day {n}."} for n in range(1, 9)]
LONG = {"name": "long", "options": {1: "No", 2: "Yes"}, "items": ITEMS}
REPLY = 12


def tokens(messages):
    return sum(len(message["content"]) // 4 + 4 for message in messages)


def after(size):
    turns = [{"role": "user", "content": "x" * size}, {"role": "assistant", "content": "I see."}]
    return {"personas": [{"role": "nurse", "chat": turns}], "history": "chat"}


class Ollama(Provider):
    """Makes room as Ollama's source does. `whole` says of each reply whether nothing was lost."""

    def __init__(self, context, api=True, fingerprint="fp_ollama"):
        own = [web.get("/api/ps", self._loaded), web.post("/api/chat", self._native)]
        super().__init__(own if api else [])
        self.context, self.fingerprint, self.script = context, fingerprint, self._reply
        self.whole = {}

    async def _loaded(self, request):
        loaded = {"name": "stand-in:latest", "context_length": self.context}
        return web.json_response({"models": [{"name": "other", "context_length": 9}, loaded]})

    async def _native(self, request):
        body = await request.json()
        assert body["truncate"] is False
        if (size := tokens(body["messages"])) > self.context:
            return web.json_response({"error": "the input length exceeds the context"}, status=400)
        return web.json_response({"prompt_eval_count": size})

    def _reply(self, asked):
        kept = list(asked.body["messages"])
        first = int(kept[0]["role"] == "system")
        while tokens(kept) > self.context and len(kept) > first + 1:
            del kept[first]
        read = tokens(kept) if tokens(kept) < self.context else self.context // 2 + 2
        text = asked.answer(1)
        self.whole[text] = tokens(asked.body["messages"]) + REPLY < self.context
        body = completion(text, input_tokens=read, output_tokens=REPLY)
        return body | {"system_fingerprint": self.fingerprint}


@pytest.fixture
def outcomes(study, out):
    """Each call's status, and whether the model really had all of its prompt."""

    def run(server, profile=None, **changes):
        path = study({"base_url": server.url, "profile": profile}, instruments=[LONG], **changes)
        try:
            calls = panelist.run(path, out, keep_going=True).calls
        finally:
            server.close()
        return {(c["status"], server.whole[c["reply"]]) for c in calls.iter_rows(named=True)}

    return run


@pytest.mark.parametrize("persona", ["system", "user"])
@pytest.mark.parametrize("context", [250, 333])
def test_dropped_turns_and_a_shifted_context_give_no_score(outcomes, persona, context):
    found = outcomes(Ollama(context), ask={"presentation": "sequential", "persona": persona})
    assert found == {("ok", True), ("prompt_cut", False)}


@pytest.mark.parametrize(
    "changes",
    [
        after(1400),
        {"prompt": "{{ persona.role }} " + "x" * 1600},
    ],
    ids=["history dropped", "prompt halved"],
)
def test_a_first_turn_that_was_cut_gives_no_score(outcomes, changes):
    assert outcomes(Ollama(400), **changes) == {("prompt_cut", False)}


def test_a_prompt_that_only_just_fits_is_kept(outcomes):
    assert outcomes(Ollama(420), **after(1000)) == {("ok", True)}


def test_behind_a_gateway_the_stated_context_is_kept_to(outcomes):
    server = Ollama(333, api=False, fingerprint=None)
    found = outcomes(server, {"context": 333}, ask={"presentation": "sequential"})
    assert ("ok", True) in found and ("ok", False) not in found


def test_an_unknown_server_that_drops_turns_is_found_out_by_its_counts(study, out, provider):
    dropped = set()

    def script(asked):
        if len(messages := asked.body["messages"]) > 6:
            dropped.add(asked.answer(1))
        return completion(asked.answer(1), input_tokens=tokens(messages[-6:]))

    provider.script = script
    path = study(instruments=[LONG], ask={"presentation": "sequential"})
    calls = panelist.run(path, out, keep_going=True).calls
    assert set(calls.filter(status="prompt_cut")["reply"]) == dropped
    assert calls.filter(status="ok").height == 4 * 3


def test_a_dropped_turn_is_found_in_a_resumed_conversation(study, out, provider):
    def script(asked):
        if len(messages := asked.body["messages"]) > 4 and not resumed:
            return error(401)
        return completion(asked.answer(1), input_tokens=tokens(messages[-4:]))

    provider.script, resumed = script, False
    path = study(ask={"presentation": "sequential"})
    with pytest.raises(RunStopped):
        panelist.run(path, out)
    resumed = True
    answers = panelist.run(path, out, keep_going=True).answers
    assert set(answers.filter(item="Q3")["status"]) == {"prompt_cut"}


def test_a_made_up_count_loses_no_turn(study, out, provider):
    provider.script = lambda asked: completion(asked.answer(1), input_tokens=100)
    run = panelist.run(study(ask={"presentation": "sequential"}), out)
    assert set(run.calls["status"]) == {"ok"}
