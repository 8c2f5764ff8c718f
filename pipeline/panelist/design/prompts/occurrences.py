"""Numbers that tell apart calls with the same content, and stay with those who hold them.

Clones are personas, levels, variants or models that are asked the same thing. A fresh study numbers
them in order. A dataset keeps a record of the holders, so that an edit moves no reply to another.
"""

import numpy as np
import polars as pl

# Hashes of the content, of who is asked (a persona or a model), and of the cell or variant.
HOLDERS = pl.Schema(
    {
        "content": pl.UInt64(),
        "who": pl.UInt64(),
        "where": pl.UInt64(),
        "number": pl.Int32(),
        "current": pl.Boolean(),
    }
)
_TURN = pl.int_range(pl.len(), dtype=pl.Int32)


def in_order(contents: np.ndarray) -> np.ndarray:
    """For each value, how many equal ones come before it."""
    order = np.argsort(contents, kind="stable")
    ordered = contents[order]
    counts = np.empty(len(contents), np.int32)
    counts[order] = np.arange(len(contents)) - np.searchsorted(ordered, ordered)
    return counts


def number(members: pl.DataFrame, earlier: pl.DataFrame | None, *, people: bool) -> pl.DataFrame:
    """The new record: `members`, in order and with their numbers, and then those who have left.

    A member keeps its number. One that has only been renamed takes over that of the holder who
    left, and any other gets a number that nobody has had. Where `who` are `people`, one that joins
    clones who have stayed is new, not renamed.
    """
    if earlier is None:
        numbers = in_order(members["content"].to_numpy())
        return members.with_columns(number=numbers, current=True)
    keys = members.columns
    if members.equals(earlier.filter("current").select(keys)):
        return earlier
    numbers = np.full(members.height, -1, np.int32)
    new = members.with_row_index("member")
    old = earlier.with_row_index("holder").with_columns(
        may_pass=pl.col("current") | (pl.len().over("content") == 1)
    )

    def pair(on: list[str], holders: pl.Expr) -> pl.DataFrame:
        nonlocal new, old
        left, right = (f.with_columns(turn=_TURN.over(on)) for f in (new, old.filter(holders)))
        pairs = left.join(right, [*on, "turn"])
        numbers[pairs["member"].to_numpy()] = pairs["number"].to_numpy()
        new = new.join(pairs, "member", "anti", maintain_order="left")
        old = old.join(pairs, "holder", "anti", maintain_order="left")
        return pairs["content"].to_frame()

    may_pass = pl.col("may_pass")
    stayed = pl.concat([pair(keys, pl.lit(True)), pair(["content", "who"], may_pass)])
    if people:
        may_pass &= ~pl.col("content").is_in(stayed["content"].implode())
    pair(["content", "where"], may_pass)
    pair(["content"], may_pass)
    free = earlier.group_by("content").agg(free=pl.max("number") + 1)
    rest = new.join(free, "content", "left", maintain_order="left")
    following = rest.select(pl.col("free").fill_null(0) + _TURN.over("content")).to_series()
    numbers[rest["member"].to_numpy()] = following.to_numpy()
    left = old.select(*keys, "number", current=False)
    return pl.concat([members.with_columns(number=numbers, current=True), left])
