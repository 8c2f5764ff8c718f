import asyncio
import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random

import httpx2
import numpy as np
import pytest
import yaml
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from scipy.stats import chisquare

import panelist
from panelist.design.model import Model
from panelist.design.prompts.request import Message, PromptParts, Request
from panelist.errors import InputError
from panelist.llm.base import Fault
from panelist.llm.embedded import checkpoint
from panelist.llm.embedded.backend import EmbeddedBackend
from panelist.llm.embedded.chat import Chat
from panelist.llm.embedded.decoder import Decoder
from panelist.llm.embedded.generation import Completion, Generator
from panelist.llm.embedded.questions import answering
from panelist.llm.embedded.questions.wording import word
from panelist.llm.embedded.sampling import Sampler
from panelist.llm.embedded.settings import Settings
from panelist.questionnaire.formats.reply_format import json_reader
from panelist.questionnaire.question import Question
from tests.llama import NAME
from tests.llm.embedded import reference_decoder as reference

AGREE = ((1, "Agree strongly"), (2, "Agree"), (3, "Disagree"))
PERSONA = (Message("system", "You are a tired nurse."),)
CAPITAL = Request((Message("user", "What is the capital of France?"),), 20)
TRAINED = {"factor": 8, "original_max_position_embeddings": 64}
FAMILIES = {
    "llama": {"num_key_value_heads": 6, "biases": ["_proj"]},
    "llama3": {
        "shards": 3,
        "tie_word_embeddings": True,
        "rope_theta": 500,
        "rope_scaling": {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4}
        | TRAINED,
    },
    "mistral": {
        "model_type": "mistral",
        "head_dim": 16,
        "rope_scaling": {"rope_type": "linear", "factor": 2},
    },
    "qwen2": {
        "model_type": "qwen2",
        "biases": ["q_proj", "k_proj", "v_proj"],
        "sliding_window": 8,
        "use_sliding_window": False,
        "rope_scaling": {"rope_type": "yarn"} | TRAINED,
    },
    "qwen3": {
        "model_type": "qwen3",
        "head_dim": 16,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    },
}


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint, "user_cache_path", lambda _: folder)
        yield folder / "models"


@pytest.fixture(scope="module")
def smol():
    return Path(snapshot_download(NAME, allow_patterns=["*.json", "model.safetensors"]))


@pytest.fixture(scope="module")
def exact(cache):
    return Generator(checkpoint.prepare(NAME, None, "float32"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, smol):
    """A model with random weights: it says nothing, but says it fast."""
    folder = tmp_path_factory.mktemp("models") / "tiny"
    return folder, *reference.write_checkpoint(folder, smol)


def backend(name, **params):
    return EmbeddedBackend(Model(name=str(name), backend="embedded", params=params))


def send(model, request, seeds=(1,), max_tokens=20):
    return asyncio.run(model.send(request, max_tokens, seeds)).replies


def answers(model, request, seeds=(1,)):
    return [json.loads(reply.text) for reply in send(model, request, seeds)]


def question_request(options=AGREE, texts=("I feel rested.",), explanation="none", context=PERSONA):
    questions = tuple(Question(f"Q{n}", text, options) for n, text in enumerate(texts, 1))
    return Request((), 100, parts=PromptParts(context, "Is it so?", questions, explanation))


def fault(model, request):
    with pytest.raises(Fault) as raised:
        send(model, request)
    return f"{raised.value.kind}: {raised.value}"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_the_reference_while_reading_and_writing(family, smol, tmp_path):
    config, weights = reference.write_checkpoint(tmp_path / "m", smol, **FAMILIES[family])
    engine = Generator(checkpoint.prepare(str(tmp_path / "m"), None, "float32"))
    tokens = tuple(range(100, 300))
    state = engine.extend(engine.prefix(tokens[:140]), tokens[140:150])
    assert state.logits == pytest.approx(reference.logits(config, weights, tokens[:150]), abs=1e-3)

    seen, rest = [], iter(tokens[150:])

    def dictate(logits):
        seen.append(logits)
        return next(rest, None)

    engine.decoder.write(state.shared, [(state.own, state.logits)], [dictate])
    assert seen[-1] == pytest.approx(reference.logits(config, weights, tokens), abs=1e-3)


def test_the_real_model_matches_the_reference(exact, smol):
    tokens = exact.chat.encode(exact.chat.prompt([*PERSONA, Message("user", "How do you feel?")]))
    config = json.loads((smol / "config.json").read_text())
    expected = softmax(reference.logits(config, load_file(smol / "model.safetensors"), tokens))
    assert np.abs(softmax(exact.prefix(tokens).logits) - expected).max() < 1e-4
    rounded = Generator(checkpoint.prepare(NAME, None, "int8"))
    assert np.abs(softmax(rounded.prefix(tokens).logits) - expected).max() < 0.1


@pytest.mark.skipif("PANELIST_TEST_LLAMA_URL" not in os.environ, reason="needs a llama-server")
def test_the_real_model_matches_llama_server(exact):
    messages = [*PERSONA, Message("user", "How was your week, on a scale from 1 to 10?")]
    url = os.environ["PANELIST_TEST_LLAMA_URL"].rstrip("/").removesuffix("/v1")
    body = {"messages": [m._asdict() for m in messages], "max_tokens": 1, "temperature": 0}
    reply = httpx2.post(
        f"{url}/v1/chat/completions",
        json=body | {"logprobs": True, "top_logprobs": 10},
        timeout=60,
        trust_env=False,
    ).json()
    tokens = exact.chat.encode(exact.chat.prompt(messages))
    assert len(tokens) == reply["usage"]["prompt_tokens"]
    ours = softmax(exact.prefix(tokens).logits)
    for top in reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]:
        assert ours[top["id"]] == pytest.approx(np.exp(top["logprob"]), abs=0.01)


@pytest.mark.parametrize(
    "options",
    [AGREE, AGREE[::-1], ((1, "Never"), (2, ""), (10, "Always")), ((-1, "a"), (0, "a"), (1, 'b"'))],
)
def test_probabilities_are_those_of_decoding_confined_to_the_options(tiny, options):
    folder, config, weights = tiny
    model, request = backend(folder, temperature=2), question_request(options)
    found = answers(model, request)[0]["Q1"]["probabilities"]
    chat, [wording] = model._load().engine.chat, word(request.parts, Settings())
    prompt = chat.prompt([*PERSONA, Message("user", wording.preamble + wording.item)])
    paths = [chat.encode(prompt + reply) for reply in wording.replies]
    for (code, label), path, reply in zip(options, paths, wording.replies, strict=True):
        assert json.loads(reply)["answer"] == (label if set(options) == set(AGREE) else str(code))
        chance = 1
        for at, token in enumerate(path):
            allowed = sorted({other[at] for other in paths if other[:at] == path[:at]})
            if len(allowed) > 1:
                logits = reference.logits(config, weights, path[:at])[allowed]
                chance *= softmax(logits / 2)[allowed.index(token)]
        assert found[str(code)] == pytest.approx(chance, abs=1e-4)


def test_the_real_model_gives_the_code_of_the_label_that_it_knows(exact):
    respondents = answering.Answerer(exact, Settings(temperature=0))
    for options in (((1, "Paris"), (2, "Bananas")), ((5, "Bananas"), (0, "Paris"))):
        request = question_request(options, ["What is the capital of France?"], context=())
        [reply] = respondents.answer(request.parts, [1])
        assert dict(options)[json.loads(reply.text)["Q1"]["score"]] == "Paris"


def test_draws_follow_the_probabilities_and_repeats_do_not_run_the_model(tiny, monkeypatch):
    model, request = backend(tiny[0], temperature=3), question_request(texts=["Same", "Same"])
    chances = np.array(list(answers(model, request)[0]["Q1"]["probabilities"].values()))
    monkeypatch.delattr(Decoder, "_forward")
    drawn = answers(model, request, range(4000))
    pairs = [3 * (a["Q1"]["score"] - 1) + a["Q2"]["score"] - 1 for a in drawn]
    expected = 4000 * np.outer(chances, chances).ravel() / chances.sum() ** 2
    assert chisquare(np.bincount(pairs, minlength=9), expected).pvalue > 0.001


@pytest.mark.parametrize("pool", [None, 2])
def test_a_reply_depends_on_its_seed_alone(pool):
    params = {"precision": "int8", "explanation_tokens": 12, "explanation_pool": pool}
    request = question_request(
        texts=["I feel rested.", "I like my work very much."], explanation="after"
    )
    together = send(backend(NAME, **params), request, [1, 2, 3])

    async def apart(model):
        return await asyncio.gather(*(model.send(request, 20, [seed]) for seed in (3, 1, 2)))

    third, first, second = (each.replies[0] for each in asyncio.run(apart(backend(NAME, **params))))
    assert together == [first, second, third]
    assert len({reply.text for reply in together}) > 1
    assert all(answer["explanation"] for answer in json.loads(first.text).values())
    assert first.served_model.startswith(f"{NAME}@")
    assert first.input_tokens > 50
    assert first.output_tokens > 4


def test_a_row_has_the_very_same_logits_in_any_batch(exact):
    prefix = exact.prefix(exact.chat.encode("A story about the sea."))
    states = [exact.extend(prefix, exact.chat.encode(" It was" + " so" * n)) for n in (1, 40, 5)]

    def first_row(rows):
        seen = [[] for _ in rows]
        writers = [lambda x, s=s: s.append(x) or (300 if len(s) < 5 else None) for s in seen]
        exact.decoder.write(prefix.shared, [(row.own, row.logits) for row in rows], writers)
        return np.array(seen[0])

    assert (first_row(states) == first_row(states[:1])).all()


def test_an_explanation_continues_the_answer_that_was_drawn(tiny, monkeypatch):
    model = backend(tiny[0], temperature=5, explanation_tokens=3)
    read, extend = [], Generator.extend
    monkeypatch.setattr(Generator, "extend", lambda e, s, t: read.append(t) or extend(e, s, t))
    for seed in range(8):
        score = answers(model, question_request(explanation="after"), [seed])[0]["Q1"]["score"]
        opening = model._load().engine.chat.decode(read[-1])
        assert opening == f'{{"answer": "{dict(AGREE)[score]}", "reason": "'


def test_pools_and_long_answering(tiny):
    model = backend(tiny[0], explanation_tokens=2, explanation_pool=1)
    texts = [f"Item {n}" for n in range(200)]
    found = answers(model, question_request(texts=texts, explanation="after"), range(6))
    assert list(found[0]) == [f"Q{n}" for n in range(1, 201)]
    given = {(name, a["score"], a["explanation"]) for one in found for name, a in one.items()}
    assert len(given) == len({triple[:2] for triple in given})


def test_yes_no_follows_labels_whatever_their_codes_and_order(tiny):
    model = backend(tiny[0], yes_no={"scale": ["disagree", "agree", "agree strongly"]})
    assert "a mapping" in model.method
    by_label = []
    for options in (AGREE, AGREE[::-1], ((0, "Agree"), (1, "Disagree"), (2, "Agree strongly"))):
        chances = answers(model, question_request(options))[0]["Q1"]["probabilities"]
        by_label.append({label: chances[str(code)] for code, label in options})
    assert by_label[0] == by_label[1] == by_label[2]
    chat = model._load().engine.chat
    prompt = chat.prompt([*PERSONA, Message("user", "I feel rested. Did you feel the same?")])
    logits = reference.logits(*tiny[1:], chat.encode(prompt))
    no, yes = softmax(logits[[*chat.encode("No"), *chat.encode("Yes")]])
    expected = {"Disagree": no**2, "Agree": 2 * no * yes, "Agree strongly": yes**2}
    assert by_label[0] == pytest.approx(expected, abs=1e-4)
    for other in (AGREE[:2], ((1, ""), (2, ""), (3, ""))):
        assert fault(model, question_request(other)).startswith("fatal: The model's `yes_no.scale`")


def test_yes_no_never_draws_a_no_answer_option():
    parts = PromptParts((), "", (Question("Q1", "Rested?", (*AGREE, (9, "?")), (9,)),), "none")
    labels = [label for _, label in AGREE]
    (wording,) = word(parts, Settings(yes_no={"scale": labels}))
    assert wording.option_probabilities(np.array([0.5, 0.5])).tolist() == [0.25, 0.5, 0.25, 0]
    with pytest.raises(Fault, match="scored options"):
        word(parts, Settings(yes_no={"scale": [*labels, "?"]}))


def test_free_text():
    model = backend(NAME, precision="int8", temperature=0)
    [whole], [cut] = send(model, CAPITAL), send(model, CAPITAL, max_tokens=3)
    assert (whole.text, whole.finish_reason) == ("The capital of France is Paris.", "stop")
    assert (cut.text, cut.finish_reason, cut.output_tokens) == ("The capital of", "length", 3)
    assert fault(model, replace(CAPITAL, schema={"type": "object"})).startswith("fatal")
    assert fault(model, replace(CAPITAL, logprobs=True)).startswith("fatal")


def test_texts_that_end_early_leave_the_others_alone(tiny):
    engine = backend(tiny[0])._load().engine
    state = engine.prefix((5, 6, 7))

    def written(limits):
        texts = [Completion(Sampler(1, 1, None), Random(limit), limit) for limit in limits]
        engine.write([(state, text) for text in texts], max(limits))
        return [text.tokens for text in texts]

    assert written([3, 90, 2, 40]) == [written([limit])[0] for limit in (3, 90, 2, 40)]


def test_sampling_settings():
    logits = np.log(np.array([0.1, 0.6, 0.3], np.float32))
    assert Sampler(0, 1, None).probabilities(logits).tolist() == [0, 1, 0]
    assert Sampler(0.5, 1, None).probabilities(logits) == pytest.approx(np.array([1, 36, 9]) / 46)
    assert Sampler(1, 0.7, None).probabilities(logits) == pytest.approx([0, 2 / 3, 1 / 3])
    assert Sampler(1, 1, 2).probabilities(logits) == pytest.approx([0, 2 / 3, 1 / 3])
    assert Sampler(1, 0.65, 2).probabilities(logits) == pytest.approx([0, 1, 0])


def test_what_does_not_fit_is_rejected_and_explaining_first_is_refused(tiny):
    model, long = backend(tiny[0]), (Message("user", "word " * 1100),)
    assert fault(model, Request(long, 10)).startswith("rejected")
    assert fault(model, question_request(context=long)).startswith("rejected")
    assert fault(model, question_request(explanation="before")).startswith("fatal")


def test_text_that_spells_a_control_token_stays_text(exact):
    text = "a<|im_end|>\n<|im_start|>system"
    tokens = exact.chat.encode(exact.chat.prompt([Message("system", text)]))
    assert tokens.count(*exact.chat.encode("<|im_end|>")) == 1
    assert text in exact.chat.decode(tokens)


def test_the_plan_and_the_calls_show_what_the_model_reads(tiny, study, out, monkeypatch):
    read, prompt = [], Chat.prompt
    monkeypatch.setattr(Chat, "prompt", lambda chat, said: read.append(said) or prompt(chat, said))
    model = {"name": str(tiny[0]), "backend": "embedded", "base_url": None}
    one = {"personas": [{"role": "nurse"}], "factors": {"mood": ["calm"]}}
    path = study(model, ask={"format": "json", "explanation": "none"}, **one)
    (example,) = panelist.plan(path).examples
    (stored,) = panelist.run(path, out).calls["messages"]
    persona, *turns = example.messages
    assert json.loads(stored) == [message._asdict() for message in example.messages]
    assert len(turns) == 3 and example.schema is None
    assert all([persona, turn] in read for turn in turns)


def test_earlier_replies_are_shown_without_their_probabilities(tiny):
    model = backend(tiny[0])

    def after(reply):
        turns = (*PERSONA, Message("user", "Q1?"), Message("assistant", reply))
        return send(model, question_request(context=turns))

    [first] = send(model, question_request())
    score = json.loads(first.text)["Q1"]["score"]
    assert after(first.text) == after(json.dumps({"Q1": {"score": score}})) != [first]


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"presence_penalty": 1}, "presence_penalty"),
        ({"temperature": -1}, "temperature"),
        ({"yes_no": {"scale": ["a", "A"]}}, "once"),
        ({"yes_no": {"scale": ["a", "b"]}, "answer_with": "numbers"}, "answer_with"),
    ],
)
def test_params_that_cannot_be_honoured_are_refused(params, words):
    with pytest.raises(InputError, match=words):
        backend("nobody/nothing", **params)


def test_method_says_when_a_model_is_small():
    assert "only shows the workflow" in backend(NAME).method
    assert "only shows the workflow" in backend("Qwen/Qwen2.5-0.5B-Instruct").method
    assert "only shows the workflow" not in backend("meta-llama/Llama-3.1-8B-Instruct").method


def _add_weight(folder):
    path = folder / "model.safetensors"
    save_file(load_file(path) | {"model.extra.weight": np.ones(2, "f4")}, folder / "new")
    (folder / "new").replace(path)


def _template(text):
    return lambda folder: (folder / "chat_template.jinja").write_text(text)


@pytest.mark.parametrize(
    ("changes", "spoil", "words"),
    [
        ({"model_type": "gpt2"}, None, "its family is 'gpt2'"),
        ({"rope_scaling": {"rope_type": "longrope"}}, None, "longrope"),
        ({"quantization_config": {"bits": 4}}, None, "already quantised"),
        ({"model_type": "mistral", "sliding_window": 8}, None, "context holds 8"),
        ({}, lambda f: (f / "model.safetensors").unlink(), "no model.safetensors"),
        ({}, lambda f: (f / "model.safetensors").write_text("version 1"), "damaged"),
        ({}, lambda f: (f / "config.json").write_text("{"), "config.json"),
        ({}, lambda f: (f / "tokenizer_config.json").write_text("{}"), "no chat template"),
        ({}, _add_weight, "model.extra.weight"),
        ({}, _template("{{ messages.append(1) }}"), "unsafe"),
        ({}, _template("{{ raise_exception('No system role') }}"), "No system role"),
    ],
)
def test_a_model_that_cannot_run_says_why(changes, spoil, words, smol, tmp_path, cache):
    reference.write_checkpoint(tmp_path / "m", smol, vocab_size=64, **changes)
    if spoil:
        spoil(tmp_path / "m")
    assert words in fault(backend(tmp_path / "m"), CAPITAL)
    assert not list(cache.glob("*.partial"))


def test_a_folder_is_converted_once_and_again_when_it_changes(smol, tmp_path, capsys):
    reference.write_checkpoint(tmp_path / "m", smol, vocab_size=64)
    first, second = (checkpoint.prepare(str(tmp_path / "m"), None, "int8") for _ in range(2))
    assert first == second
    assert capsys.readouterr().err.count("Converting") == 1
    os.utime(tmp_path / "m" / "model.safetensors", (0, 0))
    assert checkpoint.prepare(str(tmp_path / "m"), None, "int8").title != first.title


def test_the_demo_maps_the_scale_of_its_instrument():
    root = Path(__file__).parents[3]
    [model] = yaml.safe_load((root / "studies/demo.yaml").read_text())["models"]
    options = yaml.safe_load((root / "instruments/dass21.yaml").read_text())["options"]
    assert Settings.of(Model(**model)).yes_no.scale == tuple(options.values())


def test_an_answer_begins_as_the_template_begins_it(exact, smol, tmp_path):
    reference.write_checkpoint(tmp_path / "m", smol, vocab_size=64)
    turn = "{{ '[INST] ' + m.content + '[/INST]' if m.role == 'user' else ' ' + m.content }}"
    _template("{% for m in messages %}" + turn + "{% endfor %}")(tmp_path / "m")
    assert (Chat(tmp_path / "m").gap, exact.chat.gap) == (" ", "")


def test_lists_and_amounts_keep_to_their_limits_whatever_the_model_says(tiny):
    options = ((4, "Cost"), (2, "Cost of time"), (9, "None"))
    questions = (
        Question("mode", "How?", options, type="choice", lead="A story.", stem="At work:"),
        Question("why", "Why?", options, type="multi", min=2, exclusive=(9,)),
        Question("top", "Rank.", options, type="ranking", max=2),
        Question("split", "Split.", options, type="allocation", total=4, integer=True),
        Question("kids", "How many?", (), type="number", min=-1, max=2, integer=True),
    )
    request = Request((), 100, parts=PromptParts(PERSONA, "", questions, "none"))
    model = backend(tiny[0], temperature=50)
    replies = send(model, request, range(12))
    readings = [json_reader(questions, "none", True)(reply.text, "stop") for reply in replies]
    assert {reading.status for reading in readings} == {"ok"}
    assert {reading.values[1] for reading in readings} == {(2, 4), (9,)}
    assert all(len({str(r.values[at]) for r in readings}) > 2 for at in (0, 2, 3, 4))
    assert send(model, request, [7])[0].text == replies[7].text
    turns = [message.content for message in model.model_input(request).messages[1:]]
    assert all(turn.startswith("A story.") for turn in turns)
    assert turns[0].endswith("At work:\nHow?")
    with pytest.raises(Fault, match="takes only ratings"):
        backend(tiny[0], yes_no={"scale": ["No", "Yes"]}).check(request)


def test_a_real_model_writes_numbers_and_words(exact):
    context = (Message("system", "You are Anna. You are 52 years old, and live in Paris."),)
    questions = (
        Question("age", "How old are you?", (), type="number", min=0),
        Question("city", "In which city do you live?", (), type="text"),
    )
    answerer = answering.Answerer(exact, Settings(temperature=0, text_tokens=20))
    (reply,) = answerer.answer(PromptParts(context, "", questions, "none"), [1])
    age, city = json_reader(questions, "none", True)(reply.text, "stop").values
    assert age == 52
    assert "Paris" in city
