"""The rate that a provider allows without saying so, learned from its refusals.

The rate climbs until a 429, drops to just under what the last second carried, and stays there.
It then creeps up on a cubic curve, as in TCP CUBIC, in case the limit has risen. Long spells of
refusals show a limit by the minute, and the last minute then takes the last second's place.
"""

import math
from bisect import bisect_left

_START_RATE = 90.0
_MARGIN = 0.99
_SURPRISES = 7
# No hosted model answers this fast, so there is no provider's limit to feel for.
_LOCAL_LATENCY = 0.1
# Seconds in which the rate creeps up by 2%, under a limit by the second and by the minute.
_PATIENCE, _MINUTE_PATIENCE = 40.0, 300.0


class Admitted:
    """The times of recent requests that have not been refused."""

    def __init__(self) -> None:
        self.times: list[float] = []
        # How many since the last refusal, and before it; how often running that has grown.
        self._run = self._run_before = self.gains = 0

    def add(self, at: float) -> None:
        self._run += 1
        self.times.append(at)
        if self.times[0] < at - 120:
            del self.times[: bisect_left(self.times, at - 90)]

    def remove(self, at: float) -> None:
        place = bisect_left(self.times, at)
        del self.times[place : place + 1]
        self._run -= 1

    def between(self, start: float, end: float = math.inf) -> int:
        return bisect_left(self.times, end) - bisect_left(self.times, start)

    def minute_rate(self, at: float) -> float:
        """Just under what the minute before `at` carried, in requests a second."""
        return 0.98 * self.between(at - 60) / min(max(at - self.times[0], 1), 60)

    def end_run(self) -> int:
        """How many got through since the refusal before this one."""
        run = self._run
        self.gains = self.gains + 1 if run > self._run_before else 0
        self._run, self._run_before = 0, run
        return run


class LearnedLimit:
    """`rate` is in requests a second. `refused_at` is the last refusal that it learned from."""

    def __init__(self, admitted: Admitted, ramp: bool) -> None:
        self._admitted = admitted
        self.rate = _START_RATE if ramp else math.inf
        self.refused_at: float | None = None
        self.by_minute = False
        self._patience = _PATIENCE
        self._spells, self._spell_at = 0, -math.inf
        # Refusals running that came below the learned rate; negative while they are ignored.
        self._surprises, self._ignored = 0, 8
        self._free_rate, self._longest_gap = _START_RATE, 0.2

    def crept(self, quiet: float) -> float:
        """The rate after so many seconds without a refusal."""
        if self.refused_at is None:
            return self.rate
        patience = _MINUTE_PATIENCE if self.by_minute else self._patience
        return self.rate * (1 + 0.02 * min(quiet / patience, 100) ** 3)

    def climb(self, latency: float) -> None:
        if self.refused_at is None and self.rate < math.inf:
            self.rate += 0.05 if self.rate < 130 else 0.5
            self.rate = math.inf if latency < _LOCAL_LATENCY else self.rate

    def admits_every(self, seconds: float) -> None:
        """The limit lets in a request this often at least, which is a floor under the rate."""
        self._longest_gap = max(self._longest_gap, seconds)

    def heed_refusals(self) -> None:
        """They have been shown to come from a real limit."""
        self._surprises = 0

    def learn_minute(self, at: float) -> None:
        """A long spell of refusals began at `at`. Spread out what the minute before it carried.

        One spell may be an outage. So may many, if slowing down has not ended them.
        """
        self._spells = self._spells + 1 if at - self._spell_at < 150 else 1
        self._spell_at = at
        self.by_minute = self._spells <= 3 and (self.by_minute or self._spells > 1)
        if self.by_minute:
            self.rate = max(self._admitted.minute_rate(at), 1 / self._longest_gap)

    def learn(self, at: float, pace: float, long_wait: bool) -> None:
        """Set the rate after a request that went at `at`, at this `pace`, was refused."""
        carried, run = self._admitted.between(at - 1, at), self._admitted.end_run()
        last, self.refused_at = self.refused_at, at
        if last is None:
            self._free_rate = pace = max(carried, _START_RATE) if pace == math.inf else pace
            # The rate was still climbing, so the last second overstates the limit a little.
            estimate = 0.97 * carried
        else:
            surprise = pace < 1.01 * self.rate
            if self._surprises < 0 or (surprise and at - last >= 0.5):
                self._surprises += 1
            elif not surprise:
                self._surprises = 0
            # What got through between two refusals is a floor under the limit.
            floor = min(run / max(at - last, 1.0), pace)
            step = 0.96 if surprise and at - last >= 1 else 1
            ceiling = min(max(carried, 1), step * pace)
            # Below a request a second, a second shows nothing: go halfway to the floor.
            ceiling = math.sqrt(floor * ceiling) if pace < 1.5 and surprise else ceiling
            # A minute that was full of an earlier burst says nothing against the present rate.
            if self.by_minute and pace >= 1.5:
                ceiling = min(self._admitted.minute_rate(at), pace)
            estimate = _MARGIN * max(floor, ceiling)
        if self._surprises >= _SURPRISES and self._admitted.gains < 3:
            # Slowing down has not helped: these refusals come whatever the pace.
            self._ignored = min(4 * self._ignored, 512)
            self._surprises = -self._ignored
        if self._surprises < 0:
            self.rate = self._free_rate
            return
        # One second is little evidence: fall by half at most, and then recover soon.
        sure = estimate >= pace / 2 or long_wait
        self.rate = max(estimate if sure else pace / 2, 1 / self._longest_gap)
        self._patience = max(1, 1 / self.rate) * _PATIENCE if sure else 4
