"""What responses mean, in the shapes that providers' SDKs and documents give. None is called."""

import json

import pytest

from panelist.design.model import Model, Price
from panelist.llm.base import Fault
from panelist.llm.hosted.openai_chat import OpenAIChat
from panelist.llm.prices import cost_of
from tests.provider import completion

OPENROUTER = "https://openrouter.ai/api/v1"
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "38s"}
QUOTA = "* Quota exceeded for metric: generate_content_free_tier_requests, limit: {}, model: m"


def read(body, status=200, headers=None, url=None):
    chat = OpenAIChat(Model(name="m", base_url=url), None)
    return chat.replies(status, headers or {}, json.dumps(body).encode())


def fault_of(*response):
    with pytest.raises(Fault) as raised:
        read(*response)
    return raised.value


@pytest.mark.parametrize(
    ("status", "error", "headers", "kind", "wait"),
    [
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, {}, "fatal", None),
        (400, {"details": {"error_code": "organization_on_hold"}}, {}, "fatal", None),
        (422, {"type": "budget_exceeded"}, {}, "fatal", None),
        (429, {}, {"x-should-retry": "false"}, "fatal", None),
        (413, {"message": "Request too large for model `m`"}, {}, "fatal", None),
        (402, {"code": 402}, {"retry-after": "3"}, "rate_limit", 3),
        (429, {"message": QUOTA.format(15), "details": [RETRY_INFO]}, {}, "rate_limit", 38),
        (429, {"message": QUOTA.format(0), "details": [RETRY_INFO]}, {}, "fatal", 38),
    ],
)
def test_an_accounts_trouble_is_told_from_a_wait_and_a_bad_prompt(
    status, error, headers, kind, wait
):
    fault = fault_of({"error": {"message": "No."} | error}, status, headers)
    assert (fault.kind, fault.retry_after) == (kind, wait)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        (400, {"error": {"code": "invalid_prompt", "message": "your prompt was flagged as…"}}),
        (403, {"error": {"code": 403, "message": 'Your input was flagged for "self-harm".'}}),
    ],
)
def test_every_providers_filter_is_a_filter(status, body):
    assert [reply.finish_reason for reply in read(body, status)] == ["content_filter"]


def test_a_reply_that_the_server_cut_is_never_taken_for_whole():
    assert read(completion("Q1: 1", "model_length"))[0].finish_reason == "length"
    for reason in ("error", "abort", "insufficient_system_resource"):
        fault = fault_of(completion("Q1: 1: My context length", reason))
        assert fault.kind == "transient" and fault.billed and "Q1: 1" in fault.body


def test_openrouters_own_charge_is_the_cost():
    listed = Price(input=1, output=1)
    assert cost_of(read(completion("a", cost=0.25), url=OPENROUTER)[0], listed) == 0.25
    by_own_key = read(completion("a", cost=0.25, is_byok=True), url=OPENROUTER)
    elsewhere = read(completion("a", cost=0.25))
    assert cost_of(by_own_key[0], listed) == cost_of(elsewhere[0], listed) == 2050 / 1e6


def test_choices_that_llama_cpp_did_not_count_have_no_count():
    body = completion(["a", "b"], output_tokens=4)
    assert [reply.output_tokens for reply in read(body)] == [4, 4]
    assert [reply.output_tokens for reply in read(body | {"timings": {}})] == [8, None]


PER_DAY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
PER_MINUTE = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}


@pytest.mark.parametrize(
    ("status", "error", "fix"),
    [
        (429, {"details": [PER_MINUTE, PER_DAY, RETRY_INFO]}, "tomorrow"),
        (429, {"message": "Rate limit reached on tokens per day (TPD): Limit 200000"}, "tomorrow"),
        (429, {"message": "Rate limit exceeded: free-models-per-day."}, "tomorrow"),
        (429, {"message": "Your project has exceeded its monthly spending cap."}, "Add credit"),
        (403, {"message": "Key limit exceeded"}, "Add credit"),
        (400, {"message": "You have reached your specified workspace API usage limits"}, "credit"),
        (429, {"details": [PER_MINUTE, RETRY_INFO]}, None),
        (429, {"message": "Limit: 20 requests per minute. Upgrade for 1000 per day."}, None),
    ],
)
def test_a_limit_that_waiting_does_not_lift_stops_the_run(status, error, fix):
    fault = fault_of([{"error": {"message": "No."} | error}], status)
    assert (fault.kind == "fatal" and fix in str(fault)) if fix else fault.kind == "rate_limit"


@pytest.mark.parametrize(
    ("odd", "kept"),
    [("-Infinity", -9999), ("NaN", None), ("Infinity", None), ("1e999", None), (r'"\ud83d"', "?")],
)
def test_an_odd_value_beside_a_reply_neither_loses_nor_alters_it(odd, kept):
    text = "Q1: 1: From -Infinity to NaN, é 😀."
    raw = json.dumps(completion(text) | {"odd": 0}).replace('"odd": 0', f'"odd": {odd}')
    (reply,) = OpenAIChat(Model(name="m"), None).replies(200, {}, raw.encode())
    assert reply.text == text and json.loads(reply.envelope)["odd"] == kept
