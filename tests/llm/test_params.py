"""Settings that a server would pass over in silence are refused."""

import pytest

import panelist
from panelist.design.model import Model
from panelist.engine.stops import RunStopped
from panelist.llm.providers import profile_of
from tests.provider import completion

ANTHROPIC = "https://api.anthropic.com/v1"
OLLAMA = "http://127.0.0.1:11434/v1"
DEEPSEEK = {"name": "deepseek-flash", "base_url": "https://api.deepseek.com"}


@pytest.mark.parametrize(
    ("model", "ask"),
    [
        ({"base_url": ANTHROPIC}, {"format": "json"}),
        ({"base_url": ANTHROPIC, "params": {"seed": 1}}, {}),
        ({"base_url": ANTHROPIC, "params": {"temperature": 1.5}}, {}),
        ({"base_url": OLLAMA, "params": {"top_k": 5}}, {}),
        ({"base_url": OLLAMA, "params": {"think": False}}, {}),
        ({"base_url": OLLAMA, "params": {"max_completion_tokens": 50}}, {}),
        (DEEPSEEK | {"params": {"temperature": 1.3}}, {}),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(study, model, ask):
    with pytest.raises(panelist.InputError, match="silently ignores"):
        panelist.plan(study(model, ask=ask))


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"temprature": 0}, "Did you mean 'temperature'"),
        ({"Top-P": 0.9}, "Did you mean 'top_p'"),
        ({"temperature": "0,7"}, "not a number"),
        ({"extra_body": {"top_k": 20}}, "directly in `params`"),
        ({"max_new_tokens": 20}, "`max_tokens`"),
    ],
)
def test_a_miswritten_setting_is_refused(study, params, words):
    with pytest.raises(panelist.InputError, match=words):
        panelist.plan(study({"params": params}))


def test_a_servers_own_settings_pass(study):
    own = ("top_a", "top_n_sigma", "typical_p", "min_keep", "length_penalty", "repeat_last_n")
    assert panelist.plan(study({"params": dict.fromkeys(own, 1)})).estimates
    calm = {"temperature": 1.3, "thinking": {"type": "disabled"}}
    assert panelist.plan(study(DEEPSEEK | {"params": calm})).estimates


@pytest.mark.parametrize(
    ("mark", "dropped", "taken"),
    [
        ({"system_fingerprint": "fp_ollama"}, "top_k", "top_p"),
        ({"timings": {}}, "repetition_penalty", "repeat_penalty"),
        ({"prompt_logprobs": None}, "repeat_penalty", "repetition_penalty"),
    ],
)
def test_a_local_server_is_known_by_its_first_response(study, out, provider, mark, dropped, taken):
    provider.script = lambda asked: completion(asked.answer()) | mark
    with pytest.raises(RunStopped, match=f"silently ignores {dropped}"):
        panelist.run(study({"params": {dropped: 1}}), out)
    assert len(provider.asked) == 1
    assert panelist.run(study({"params": {taken: 1}}), out).done


def test_a_real_llama_server_is_known_by_its_response(study, out, llama):
    model = {"base_url": llama, "max_tokens": 2, "params": {"repetition_penalty": 1.5}}
    with pytest.raises(RunStopped, match="Write `repeat_penalty`"):
        panelist.run(study(model), out)


def test_room_for_reasoning_follows_the_model_and_its_switch():
    def switched(name, on):
        return Model(name=name, params={"chat_template_kwargs": {"enable_thinking": on}})

    def may_reason(model):
        return profile_of(model).reasons

    assert may_reason(Model(name="deepseek-flash")) and may_reason(Model(name="deepseek-v4-pro"))
    assert may_reason(switched("tuned", True)) and not may_reason(switched("Qwen/Qwen3-8B", False))
