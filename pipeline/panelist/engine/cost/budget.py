"""A hard cap on spend. A request goes only when the most that it can cost is set aside."""

import asyncio

from panelist.dataset.status import dollars
from panelist.engine.stops import BudgetReached


def used_up(cap: float, spent: float, needed: float) -> BudgetReached:
    return BudgetReached(
        f"The budget of {dollars(cap)} is used: {dollars(spent)} is spent, and the next call could "
        f"cost {dollars(needed)}.",
        "Raise `budget=` to go on.",
    )


class Budget:
    def __init__(self, cap: float, spent: float) -> None:
        self.cap, self.spent = cap, spent
        self._held = 0.0
        self._holders = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    async def hold(self, most: float, least: float) -> float:
        """Set aside `most`; or, for the last calls, all that is left if it is `least` at least."""
        async with self._queue:
            while self._holders and self.spent + self._held + most > self.cap:
                self._freed.clear()
                await self._freed.wait()
            amount = min(most, self.cap - self.spent - self._held)
            if amount < least:
                raise used_up(self.cap, self.spent, least)
            self._held += amount
            self._holders += 1
            return amount

    def settle(self, held: float, cost: float) -> None:
        self._holders -= 1
        self._held = self._held - held if self._holders else 0.0
        self.spent += cost
        self._freed.set()
