"""How far a dataset has come, what it lost and where, and what it cost."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

from panelist.dataset.calls.attempt import NO_REPLY, QUEUED
from panelist.dataset.calls.batches import OpenBatches
from panelist.dataset.dataset import Dataset
from panelist.dataset.integrity.damage import Damage, find_damage
from panelist.dataset.manifest import Manifest
from panelist.dataset.schema import NO_ANSWER, NOT_LOST, NOT_SHOWN
from panelist.dataset.views import identifier, to_frame
from panelist.errors import quantity

# Up to this many personas, each is part of a cell; beyond it, they are a sample within one.
_FEW_PERSONAS = 12
_BATCHES_LISTED = 20
_GOT = ("ok", NO_ANSWER)


@dataclass(frozen=True)
class OpenBatch:
    """A batch of calls whose replies have not yet been collected.

    `id` is None until the provider has confirmed it, and `submitted` is a time in UTC.
    """

    id: str | None
    model: str
    calls: int
    submitted: str


@dataclass(frozen=True, repr=False)
class Status:
    """A dataset's progress, its lost answers and its cost.

    `finished_calls` of the `planned_calls` are done. If a flow makes the number of calls vary
    (`calls_vary`), the latter is the most that the study can still come to. `answers` counts those
    that were got, of which `no_answer` chose an option such as "Don't know". `lost` counts the
    others by cause, and `cells` gives both for each cell. Items that the flow skipped are
    `not_shown`, and count as neither. `superseded` counts the attempts that the study no longer
    uses since an edit.

    `cost` is in US dollars, and is None where no price is known. It leaves out the `unpriced`
    replies. `cost_at_risk` is the most that calls with an unknown bill may have cost, and
    `reserved` the most that the open `batches` can. If `damage` lists lost files, the figures leave
    out what those held.
    """

    name: str
    planned_calls: int | None
    finished_calls: int
    respondents: int
    answers: int
    lost: dict[str, int]
    cells: pl.DataFrame
    attempts: dict[str, int]
    superseded: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    unpriced: int
    cost_at_risk: float
    warnings: tuple[str, ...]
    batches: tuple[OpenBatch, ...] = ()
    reserved: float = 0.0
    damage: Damage = field(default_factory=Damage)
    no_answer: int = 0
    not_shown: int = 0
    calls_vary: bool = False

    @property
    def remaining_calls(self) -> int:
        return max(0, (self.planned_calls or 0) - self.finished_calls)

    def worst_cells(self, *, only_lost: bool = False) -> pl.DataFrame:
        """The cells, those that lost most first."""
        lost = "lost answers" if "lost answers" in self.cells.columns else "lost"
        cells = self.cells.filter(pl.col(lost) > 0) if only_lost else self.cells
        return cells.sort(lost, descending=True, maintain_order=True)

    def lines(self) -> list[str]:
        """The status in words."""
        lost, lines = sum(self.lost.values()), []
        if self.damage.losses:
            lines.append("The dataset is damaged. These figures leave out what it has lost.")
        if self.planned_calls is not None:
            most = "at most " if self.calls_vary and self.remaining_calls else ""
            left = f"; {most}{self.remaining_calls:,} remain" if self.remaining_calls else ""
            planned = f"{most}{self.planned_calls:,}"
            lines.append(f"Calls: {self.finished_calls:,} of {planned} done{left}.")
        got, who = quantity(self.answers, "answer"), quantity(self.respondents, "respondent")
        lines.append(f"Got: {got} from {who}.")
        if self.no_answer:
            lines.append(f"Of these, {self.no_answer:,} chose an option that gets no score.")
        if self.not_shown:
            lines.append(f"Not shown: {self.not_shown:,} items, which the flow skipped.")
        share = f"{lost / (lost + self.answers or 1):.1%}"
        if lost:
            lines.append(f"Lost: {quantity(lost, 'answer')}, {share} ({_listed(self.lost)}).")
        elif not self.damage.losses:
            lines.append("Lost: nothing.")
        if self.attempts:
            earlier = f"; {self.superseded:,} more from earlier designs" if self.superseded else ""
            lines.append(f"Attempts: {_listed(self.attempts)}{earlier}.")
            lines.append(
                f"Spend: {self._spend()} ({self.input_tokens:,} input and "
                f"{self.output_tokens:,} output tokens)."
            )
        if self.batches:
            calls = sum(batch.calls for batch in self.batches)
            most = f", which can cost up to {dollars(self.reserved)}" if self.reserved else ""
            lines.append(f"Open batches: {len(self.batches):,}, with {calls:,} calls{most}.")
            lines += [
                f"  {b.id or 'unconfirmed'}: {b.calls:,} calls to {b.model}, since {b.submitted}"
                for b in self.batches[:_BATCHES_LISTED]
            ]
        return lines + [f"Warning: {warning}" for warning in self.warnings]

    def _spend(self) -> str:
        if self.cost is None:
            return "unknown, for want of a price or of token counts"
        text = dollars(self.cost)
        text += f", and {self.unpriced:,} replies of unknown cost" if self.unpriced else ""
        risk = f", and up to {dollars(self.cost_at_risk)} not confirmed by the provider"
        return text + (risk if self.cost_at_risk else "")

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 1 or not amount
        else f"${amount:.{4 if amount >= 1e-3 else 6}f}"
    )


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def status(source: Dataset | str | Path) -> Status:
    """How far has a run got, which answers were lost, and what has it cost?

    - `source` is a `Dataset` or its folder. The run may still be going.

    It returns a `Status`, which you can print.
    """
    dataset = source if isinstance(source, Dataset) else Dataset(source)
    damage = find_damage(dataset.inventory)
    unreadable = [loss.name for loss in damage.losses if loss.fault == "damaged"]
    totals, outcomes, calls = dataset.read(partial(_tally, dataset), without=unreadable)
    manifest, keys = dataset.manifest, outcomes.columns[:-2]
    causes = _counts(outcomes, " n")
    no_answer, not_shown = causes.pop(NO_ANSWER, 0), causes.pop(NOT_SHOWN, 0)
    replies = calls.filter(~pl.col("status").is_in([*NO_REPLY, "rejected"]))
    unpriced = int((replies["n"] - replies["priced"]).sum())
    current = calls.filter("current")
    batches = tuple(
        OpenBatch(b.id, b.model.title, b.calls, time.strftime("%F %R UTC", time.gmtime(b.made_at)))
        for b in OpenBatches(dataset.layout).all()
    )
    is_queued = (pl.col("status") == QUEUED) & bool(batches)
    return Status(
        name=manifest.name,
        planned_calls=_calls_in_all(manifest, totals["calls"], totals["rows"]),
        calls_vary=manifest.planned_rows is not None,
        finished_calls=totals["calls"],
        respondents=totals["respondents"],
        answers=causes.pop("ok", 0) + no_answer,
        no_answer=no_answer,
        not_shown=not_shown,
        lost=causes,
        cells=_cells(outcomes, keys, list(causes)),
        attempts=_counts(current, "n"),
        superseded=int(calls.filter(~pl.col("current"))["n"].sum()),
        input_tokens=int(calls["input"].sum()),
        output_tokens=int(calls["output"].sum()),
        cost=None if unpriced and not replies["priced"].sum() else float(calls["cost"].sum()),
        unpriced=unpriced,
        cost_at_risk=float(calls.filter(~is_queued)["at_risk"].sum()),
        warnings=(*damage.lines(), *_warnings(current, causes)),
        batches=batches,
        reserved=float(calls.filter(is_queued)["at_risk"].sum()),
        damage=damage,
    )


def _calls_in_all(manifest: Manifest, finished: int, rows: int) -> int | None:
    """With a flow the rows tell what is left: each call brings one at least."""
    if manifest.planned_rows is None:
        return manifest.planned_calls
    most = max(1, (manifest.planned_calls or 0) - finished)
    return finished + min(most, max(0, manifest.planned_rows - rows))


def planned_calls(dataset: Dataset) -> int:
    """A dataset's calls once it is complete; until then, with a flow, the most that they can be."""
    if dataset.manifest.planned_rows is None:
        return dataset.manifest.planned_calls or 0
    return status(dataset).planned_calls or 0


def _tally(
    dataset: Dataset, connection: duckdb.DuckDBPyConnection
) -> tuple[dict[str, int], pl.DataFrame, pl.DataFrame]:
    """The totals, the rows by cell and status, and the attempts by model and status."""
    manifest, rows = dataset.manifest, "answers"
    # Threads would only add memory: these scans read a few dictionary-coded columns.
    connection.execute("SET threads = 1")

    def query(sql: str) -> pl.DataFrame:
        return to_frame(connection.sql(sql))

    # The item lab lands its rows in a table of its own.
    if manifest.table != rows and manifest.table in dataset.tables:
        rows = (
            "(SELECT calls.* EXCLUDE (status), own.status "
            f"FROM {identifier(manifest.table)} AS own JOIN calls USING (call_id, attempt))"
        )
    # Hashes take a fraction of the ids' memory, and 64 bits do not collide in a dataset.
    # Imported rows have no attempt, and are no part of the planned calls.
    totals = query(
        "SELECT count(DISTINCT hash(call_id)) FILTER (attempt IS NOT NULL) AS calls, "
        "count(call_id) AS rows, count(DISTINCT persona_id) AS personas, "
        f"count(DISTINCT respondent_id) FILTER (status IN {_GOT}) AS respondents FROM {rows}"
    ).row(0, named=True)
    few = totals["personas"] <= _FEW_PERSONAS and len(manifest.attributes) <= 3
    keys = [*(manifest.attributes if few else ()), *manifest.conditions]
    keys += ["model", "variant", "instrument"]
    outcomes = query(
        f'SELECT {", ".join(map(identifier, keys))}, status, count(*) AS " n" '
        f"FROM {rows} GROUP BY ALL ORDER BY ALL"
    )
    if manifest.waves:
        outcomes = (
            manifest.in_wave_order(outcomes).sort(keys, nulls_last=True).cast(outcomes.schema)
        )
    calls = query(
        "SELECT model, served_model, status, current, count(*) AS n, "
        "sum(input_tokens)::BIGINT AS input, sum(output_tokens)::BIGINT AS output, "
        "sum(cost) AS cost, count(cost) AS priced, sum(cost_at_risk) AS at_risk, "
        "count(error) AS notes, max(error) AS note FROM calls GROUP BY ALL ORDER BY ALL"
    )
    return totals, outcomes, calls


def _counts(frame: pl.DataFrame, column: str) -> dict[str, int]:
    totals = frame.group_by("status").agg(pl.col(column).sum())
    return dict(totals.sort(column, "status", descending=[True, False]).iter_rows())


def _cells(outcomes: pl.DataFrame, keys: list[str], causes: list[str]) -> pl.DataFrame:
    count, state = pl.col(" n"), pl.col("status")
    sums = {"got": state.is_in(_GOT), "lost": ~state.is_in(NOT_LOST)}
    sums |= {cause: state == cause for cause in causes}
    taken = {key.casefold() for key in keys}
    cells = outcomes.group_by(keys, maintain_order=True).agg(
        count.filter(which).sum().alias(f"{name} answers" if name in taken else name)
        for name, which in sums.items()
    )
    return cells.drop(name for name in keys[-3:] if cells[name].n_unique() == 1)


def _warnings(calls: pl.DataFrame, lost: dict[str, int]) -> list[str]:
    found = []
    served = calls.drop_nulls("served_model").group_by("model", "served_model").agg(pl.sum("n"))
    for (model,), group in served.sort("model", "served_model").group_by(
        "model", maintain_order=True
    ):
        if group.height > 1:
            versions = _listed({f"from {name}": n for _, name, n in group.iter_rows()})
            found.append(
                f"The served model changed for {model}: replies came {versions}. "
                "`served_model` in `calls` tells them apart."
            )
    noted = calls.filter(pl.col("notes") > 0, ~pl.col("status").is_in(NO_REPLY))
    for (_,), group in noted.group_by("model", maintain_order=True):
        found.append(
            f"{group['notes'].sum():,} attempts had a problem, such as: {group['note'][0]}"
        )
    if "truncated" in lost:
        found.append(
            "Replies were truncated at the token limit. Raise `max_tokens` for the model, "
            'or run again with `retry="truncated", max_tokens=N`.'
        )
    return found
