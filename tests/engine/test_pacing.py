"""The pacer against simulated limiters, in simulated time."""

import heapq
import math
import random
from collections import deque
from itertools import count

import pytest

from panelist.engine.live.pacing import Pacer
from panelist.llm.base import RateLimit

# A limiter takes the time of a request, and gives None or the seconds until one would be let in.


def bucket(rate, size):
    level, last = size, 0.0

    def admit(now):
        nonlocal level, last
        level, last = min(size, level + (now - last) * rate), now
        if level < 1:
            return (1 - level) / rate
        level -= 1
        return None

    return admit


def sliding(limit, length=1):
    recent = deque()

    def admit(now):
        while recent and recent[0] <= now - length:
            recent.popleft()
        return recent[0] + length - now if len(recent) >= limit else recent.append(now)

    return admit


def unforgiving(limit, length):
    """A sliding window in which refused requests count too."""
    recent = deque(maxlen=limit)

    def admit(now):
        is_full = len(recent) == limit and recent[0] > now - length
        recent.append(now)
        return recent[0] + length - now if is_full else None

    return admit


def fixed(limit, length=1, phase=0.0):
    counts = {}

    def admit(now):
        window = (now + phase) // length
        counts[window] = counts.get(window, 0) + 1
        return (window + 1) * length - now - phase if counts[window] > limit else None

    return admit


HINTS = {"none": lambda wait: None, "seconds": math.ceil, "exact": lambda wait: wait}


def simulate(admit, calls, hint=HINTS["none"], latency=0.5, pacer=None, headers=lambda now: ()):
    """Gives the seconds taken and the share of requests refused."""
    pacer, order = pacer or Pacer(None, None, ramp=True), count()
    now, left, done, sent, events = 0.0, calls, 0, 0, []
    while done < calls:
        room = min(64 + done, 256) if done else 1
        delay = max(0, pacer.delay(now, 100)) if left and len(events) < room else math.inf
        if events and events[0][0] <= now + delay:
            now, _, request, wait, told = heapq.heappop(events)
            if wait is None:
                done += 1
                pacer.answered(request, now, told)
            else:
                left += 1
                pacer.refused(request, now, hint(wait))
        elif delay > 0:
            now += delay + 1e-4
        else:
            request, wait = pacer.send(now, 100), admit(now)
            left, sent = left - 1, sent + 1
            arrives = now + (latency if wait is None else 0.005)
            heapq.heappush(events, (arrives, next(order), request, wait, headers(now)))
            now += 1e-4
    return now, 1 - calls / sent


LIMITERS = {
    "bucket": lambda: bucket(100, 100),
    "small bucket": lambda: bucket(100, 10),
    "sliding": lambda: sliding(100),
    "fixed": lambda: fixed(100),
    "fixed, out of step": lambda: fixed(100, phase=0.4),
    "fixed, further out": lambda: fixed(100, phase=0.75),
}


@pytest.mark.parametrize("calls", [6000, 18_000])
@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("limiter", LIMITERS)
def test_an_unannounced_limit_is_used_and_seldom_hit(limiter, hint, calls):
    seconds, refused = simulate(LIMITERS[limiter](), calls, HINTS[hint])
    assert calls / seconds >= 90 and refused < 0.05


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("limiter", [bucket, sliding, unforgiving, fixed])
@pytest.mark.parametrize("limit", [20, 60, 500])
def test_a_limit_by_the_minute_is_used_too(limiter, hint, limit):
    admit = bucket(limit / 60, limit) if limiter is bucket else limiter(limit, 60)
    seconds, refused = simulate(admit, 40 * limit, HINTS[hint], latency=5)
    assert 40 * 60 / seconds >= 0.88 and refused < {20: 0.05, 60: 0.02, 500: 0.005}[limit]


def test_a_minute_that_is_still_full_of_a_burst_does_not_slow_the_rest():
    seconds, refused = simulate(sliding(500, 60), 10_000, HINTS["seconds"], latency=1)
    assert 20 * 60 / seconds > 0.95 and refused < 0.005


def test_outages_that_recur_are_not_taken_for_a_limit():
    admit = sliding(100)
    seconds, _ = simulate(lambda now: 1 if now % 120 > 110 else admit(now), 40_000)
    assert 40_000 / seconds > 80


@pytest.mark.parametrize("start", [0.6, 10])
def test_thirty_seconds_of_refusals_cost_few_requests_and_little_more_time(start):
    clear = simulate(lambda now: None, 6000)[0]
    seconds, refused = simulate(lambda now: 1 if start < now < start + 30 else None, 6000)
    assert seconds < clear + 60 and refused < 0.01


def test_refusals_that_ignore_the_pace_do_not_stall_the_run():
    draw = random.Random(1)
    seconds, _ = simulate(lambda now: 0.0 if draw.random() < 0.1 else None, 2000, HINTS["exact"])
    assert seconds < 60


def test_headers_keep_a_run_clear_of_the_limit():
    admit, seen = fixed(300, 60), {}

    def headers(now):
        seen[now // 60] = seen.get(now // 60, 0) + 1
        return [RateLimit("requests", 300, 300 - seen[now // 60], 60 - now % 60)]

    seconds, refused = simulate(admit, 3000, headers=headers)
    assert refused == 0 and seconds < 600


def test_a_stated_token_rate_is_kept():
    pacer = Pacer(None, 60_000, ramp=True)
    seconds, refused = simulate(bucket(10, 2), 600, pacer=pacer)
    assert refused == 0 and 59 < seconds < 62
