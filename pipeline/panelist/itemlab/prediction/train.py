"""Cross-validate every method on scales with a known outcome, and keep the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from panelist.analysis.result import Result, Results
from panelist.analysis.seeds import check_seed
from panelist.errors import EstimationError, InputError, did_you_mean
from panelist.itemlab.prediction import keying
from panelist.itemlab.prediction.methods import METHODS, Weights
from panelist.itemlab.prediction.predictor import (
    ALPHA,
    LEVEL,
    Link,
    Predictor,
    fit_interval,
    margins,
    probe,
)
from panelist.itemlab.prediction.scales import (
    Fold,
    LabelledScale,
    disjoint_scales,
    purged_folds,
    read_scales,
)
from panelist.itemlab.prediction.wording import Array, WordingFeatures
from panelist.llm.embedder import DEFAULT_EMBEDDER, Embedder
from panelist.progress import waiting

# With fewer errors than this, their 5% and 95% quantiles are guesses.
MIN_SCALES = 30
MIN_FOLD = 10


@dataclass(frozen=True)
class Accuracy:
    """How well the predictions match the outcomes of `scales` that the predictor never saw.

    `r2` is the share of the outcomes' variance that they explain, `r` is their correlation with the
    outcomes, `rmse` their root mean square error and `bias` their mean error. `coverage` is the
    share of outcomes that lay in their prediction interval, and `width` is those intervals' mean
    width.
    """

    scales: int
    r2: float | None
    """1 − Σ(y − ŷ)² / Σ(y − ȳ)². It is negative where ȳ would have done better."""
    r: float | None
    rmse: float
    bias: float
    coverage: float
    """The share of outcomes inside their prediction interval."""
    width: float


@dataclass(frozen=True)
class KeyAccuracy:
    """How well the check of reverse keys does on so many `items`.

    `false_alarms` is the share of rightly keyed items that it flags, and `caught` the share that it
    flags when their key alone is wrong. The two `unmarked` figures are the same for scales in which
    no item is marked as reversed.
    """

    items: int
    false_alarms: float
    """The share of rightly keyed items that are flagged."""
    caught: float
    """The share of items that are flagged when their key alone is wrong."""
    unmarked_caught: float | None
    """With no key marked: the share that is flagged of the items on a scale's smaller side."""
    unmarked_false_alarms: float


@dataclass(frozen=True, kw_only=True)
class Training(Result):
    """How well one `method` predicts, after it was trained on `n` scales.

    `cross_validated` is its accuracy on the scales that were left out in turn, and `held_out` that
    in any final test. `best` is true for the method with the smallest cross-validated error.
    `predictor` is what `check_items` takes.
    """

    method: str
    outcome: str
    best: bool
    cross_validated: Accuracy
    held_out: Accuracy | None
    key_accuracy: dict[str, KeyAccuracy]
    predictor: Predictor = field(repr=False)

    def summary(self) -> str:
        tests = [f"{_figure(each.r2)} {name}" for name, each in self._tests().items()]
        best = " It is the best in cross-validation." if self.best else ""
        return f"{self.method}: R² for {self.outcome} is {' and '.join(tests)}.{best}"

    def tables(self) -> dict[str, pl.DataFrame]:
        rows = [{"method": self.method, "test": t} | vars(a) for t, a in self._tests().items()]
        tables = {f"Accuracy, with {LEVEL:.0%} prediction intervals": pl.DataFrame(rows)}
        if self.best and self.key_accuracy:
            keys = [{"test": test} | vars(each) for test, each in self.key_accuracy.items()]
            tables["Reverse keys"] = pl.DataFrame(keys)
        return tables

    def _tests(self) -> dict[str, Accuracy]:
        held_out = {"held out": self.held_out} if self.held_out else {}
        return {"cross-validated": self.cross_validated} | held_out


@waiting("the predictor")
def train_predictor(
    table: str | Path,
    *,
    outcome: str = ALPHA,
    group: str | None = None,
    folds: int | None = None,
    only: tuple[str, str] | None = None,
    methods: Sequence[str] = tuple(METHODS),
    keys: bool = False,
    embedder: str | Path | Embedder = DEFAULT_EMBEDDER,
    seed: int = 0,
    out: str | Path | None = None,
) -> Results[Training]:
    """Can a figure about a scale, such as its alpha, be predicted from the items' wording?

    Several methods are trained on scales whose figure is known, and are tested on scales that they
    have not seen. The best can then be given to `check_items`.

    - `table` is a file with a row for each item, and with the columns scale_id, item_text and the
      outcome. It needs at least 30 scales.
    - `outcome` names the column to predict.
    - `group` names a column of inventories or samples. Each is left out in turn, and is predicted
      from the others.
    - `folds` is the number of parts that are left out in turn. By default there is one for each
      value of `group`, or else there are 10.
    - `only` is a pair of a column and a value. Only the scales with that value are trained on. The
      others that share no item with them are a final test, which plays no part in choosing the best
      method.
    - `methods` names the methods to try.
    - `keys` also trains the check of reverse keys, from a column called "key" that holds 1 and -1.
    - `out` is a .json file in which to save the best predictor.

    It returns a `Training` for each method.
    """
    check_seed(seed)
    for method in methods:
        if method not in METHODS:
            raise InputError(f"There is no method '{method}'.", did_you_mean(method, METHODS))
    if not methods or (folds is not None and folds < 2):
        raise InputError("Training needs at least one method and two folds.")
    if out and (not Path(out).parent.is_dir() or Path(out).suffix.lower() != ".json"):
        raise InputError(f"Cannot save to {out}.", "Name a .json file in a folder that exists.")
    scales = read_scales(Path(table), outcome, group, only, keys)
    outcome = ALPHA if outcome.casefold() == ALPHA else outcome
    pool = [index for index, scale in enumerate(scales) if scale.trains]
    final = Fold(pool, disjoint_scales(scales, range(len(scales)), pool))
    splits = _checked_folds(scales, outcome, folds or (None if group else 10), seed)

    encoder = embedder if isinstance(embedder, Embedder) else Embedder(embedder)
    texts = [text for scale in scales for text in scale.texts]
    reverse = [flag for scale in scales for flag in scale.reverse]
    items = WordingFeatures.read(texts, reverse, encoder)
    ends = np.cumsum([len(scale.texts) for scale in scales])
    wordings = [items.take(rows) for rows in np.split(np.arange(len(items)), ends[:-1])]
    key_weights, key_accuracy = _train_keys(wordings, splits, final, encoder) if keys else ({}, {})

    shared = len(scales) - len(pool) - len(final.test)
    note = f"{shared} scales outside the training set share items with it and are not tested."
    lengths = [len(wordings[index]) for index in pool]
    results = []
    for method in dict.fromkeys(methods):
        weights, interval, inside, outside = _evaluate(
            Link(outcome, method), scales, wordings, splits, final, seed
        )
        predictor = Predictor(
            outcome=outcome,
            method=method,
            # A folder's path is the trainer's own business, and the file may be passed on.
            embedder=Path(encoder.name).name,
            probe=probe(encoder),
            scales=len(pool),
            lengths=[min(lengths), max(lengths)],
            interval=interval,
            weights=weights,
            keying=key_weights,
        )
        results.append(
            Training(
                n=len(pool),
                warnings=(note,) if shared else (),
                method=method,
                outcome=outcome,
                best=False,
                cross_validated=inside,
                held_out=outside,
                key_accuracy=key_accuracy,
                predictor=predictor,
            )
        )
    best = min(results, key=lambda result: result.cross_validated.rmse)
    if out:
        best.predictor.save(out)
    return Results([replace(result, best=result is best) for result in results])


def _checked_folds(
    scales: list[LabelledScale], outcome: str, count: int | None, seed: int
) -> list[Fold]:
    for scale in scales:
        if outcome == ALPHA and not 0 < scale.outcome < 1:
            raise InputError(
                f"The alpha of '{scale.name}' is {scale.outcome:g}.", "It must lie between 0 and 1."
            )
    values = [scale.outcome for scale in scales if scale.trains]
    if len(values) < MIN_SCALES or len(set(values)) < 2:
        raise EstimationError(
            f"Training needs at least {MIN_SCALES} scales that differ in {outcome}; there are "
            f"{len(values)}, with {len(set(values))} different values."
        )
    folds = purged_folds(scales, count, seed)
    if (left := min(len(fold.train) for fold in folds)) < MIN_FOLD:
        raise EstimationError(
            f"One fold has {left} scales to train on, once those that share items with its test "
            f"scales are purged; it needs {MIN_FOLD}.",
            "Use more folds, more groups or more scales.",
        )
    return folds


def _evaluate(
    link: Link,
    scales: list[LabelledScale],
    wordings: list[WordingFeatures],
    folds: list[Fold],
    final: Fold,
    seed: int,
) -> tuple[Weights, Weights, Accuracy, Accuracy | None]:
    method = METHODS[link.method]
    observed = np.array([scale.outcome for scale in scales])
    target = link.forward(observed, wordings)
    predicted = np.full(len(scales), np.nan)
    for fold in [*folds, final]:
        groups = [scales[index].group for index in fold.train]
        weights = method.fit([wordings[i] for i in fold.train], target[fold.train], groups, seed)
        if fold.test:
            predicted[fold.test] = method.predict(weights, [wordings[i] for i in fold.test])
    # A fold's intervals come from the other folds' errors, so that coverage is not built in.
    offsets, lengths = np.zeros((3, len(scales))), np.array([len(each) for each in wordings])
    for fold in [*folds, final]:
        others = np.setdiff1d(final.train, fold.test)
        interval = fit_interval((target - predicted)[others], lengths[others])
        offsets[:, fold.test] = margins(interval, lengths[fold.test])
    bounds = link.back(predicted + offsets, wordings)
    inside = _accuracy(observed[final.train], *bounds[:, final.train])
    outside = _accuracy(observed[final.test], *bounds[:, final.test]) if final.test else None
    return weights, interval, inside, outside


def _accuracy(observed: Array, predicted: Array, low: Array, high: Array) -> Accuracy:
    error = float(np.mean((predicted - observed) ** 2))
    varies = np.ptp(observed) > 0
    return Accuracy(
        scales=len(observed),
        r2=float(1 - error / observed.var()) if varies else None,
        r=float(np.corrcoef(observed, predicted)[0, 1]) if varies and np.ptp(predicted) else None,
        rmse=error**0.5,
        bias=float(np.mean(predicted - observed)),
        coverage=float(np.mean((low <= observed) & (observed <= high))),
        width=float(np.mean(high - low)),
    )


def _train_keys(
    wordings: list[WordingFeatures], folds: list[Fold], final: Fold, embedder: Embedder
) -> tuple[Weights, dict[str, KeyAccuracy]]:
    axis = keying.desirability_axis(embedder)
    every = [*folds, final]
    models = [keying.fit_directions([wordings[i] for i in fold.train], axis) for fold in every]
    # The slopes weigh cues as they behave on new items, so they are fitted on out-of-fold cues.
    cues = {
        index: keying.key_cues(model, wordings[index])
        for fold, model in zip(folds, models, strict=False)
        for index in fold.test
    }
    cases = []
    for fold, model in zip(every, models, strict=True):
        model["slopes"] = keying.fit_slopes(np.concatenate([cues[i] for i in fold.train]))
        cases.append([(model, wordings[index]) for index in fold.test])
    tests = {
        "cross-validated": [case for fold in cases[:-1] for case in fold],
        "held out": cases[-1],
    }
    return models[-1], {name: _key_accuracy(test) for name, test in tests.items() if test}


def _key_accuracy(cases: list[tuple[Weights, WordingFeatures]]) -> KeyAccuracy:
    right, wrong, unmarked, minority = [], [], [], []
    for weights, scale in cases:
        right += list(keying.doubtful_keys(weights, scale))
        for item, flip in enumerate(1 - 2 * np.eye(len(scale))):
            wrong.append(
                keying.doubtful_keys(weights, replace(scale, keys=scale.keys * flip))[item]
            )
        unmarked += list(keying.doubtful_keys(weights, replace(scale, keys=np.abs(scale.keys))))
        minority += list(scale.keys != (np.sign(scale.keys.sum()) or scale.keys[0]))
    flagged, against = np.array(unmarked), np.array(minority)
    return KeyAccuracy(
        items=len(right),
        false_alarms=float(np.mean(right)),
        caught=float(np.mean(wrong)),
        unmarked_caught=float(flagged[against].mean()) if against.any() else None,
        unmarked_false_alarms=float(flagged[~against].mean()),
    )


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"
