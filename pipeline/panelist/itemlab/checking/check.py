"""Screen an instrument's items by their wording, before anyone answers them."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from panelist.analysis.result import Results
from panelist.analysis.seeds import check_seed
from panelist.errors import InputError
from panelist.itemlab.checking.dimensions import Network, embedding_dimensions
from panelist.itemlab.checking.findings import (
    ItemCheck,
    Misplaced,
    Prediction,
    Redundant,
    SubscaleCheck,
)
from panelist.itemlab.checking.pool import Pool, read_pool
from panelist.itemlab.checking.similarity import (
    REDUNDANT,
    affinities,
    cosines,
    misplaced,
    near_duplicates,
)
from panelist.itemlab.prediction.keying import doubtful_keys
from panelist.itemlab.prediction.predictor import ALPHA, Predictor
from panelist.itemlab.prediction.wording import WordingFeatures, pair_similarities, reads_as_english
from panelist.llm.embedder import DEFAULT_EMBEDDER, MAX_TOKENS, Embedder
from panelist.progress import waiting

_ABOUT_KEYS = (
    "Wording is a weak guide to keys: some right keys are flagged and many wrong ones are missed. "
    "Read a flagged item before you change its key."
)


@waiting("the check")
def check_items(
    instrument: Pool,
    *,
    redundant: float = REDUNDANT,
    network: Network = "tmfg",
    predictor: str | Path | Predictor | None = None,
    embedder: str | Path | Embedder = DEFAULT_EMBEDDER,
    seed: int = 0,
) -> Results[SubscaleCheck]:
    """Which items of a draft questionnaire deserve a second look, judging by their wording?

    It needs no answers. It points to items that repeat each other, sit in the wrong subscale or
    seem to be keyed the wrong way, and it predicts a rough alpha.

    - `instrument` is an `Instrument`, a bundled name, a file, or a polars or pandas frame with a
      column called "text". It may also be a list of texts, or a dict with such a list for each
      subscale. It needs no response options.
    - `redundant` is the similarity, up to 1, from which an item counts as repeating another.
    - `network` is "tmfg" or "glasso", as in `ega`. It is used to group the items by their
      similarity.
    - `predictor` is one that `train_predictor` made, or its file. A predictor of alpha replaces
      Panelist's own, and one of anything else is reported beside it.

    It returns a `SubscaleCheck` for each subscale.
    """
    check_seed(seed)
    if not 0 < redundant <= 1:
        raise InputError(f"`redundant` is a similarity above 0 and up to 1, not {redundant}.")
    pool = read_pool(instrument)
    encoder = embedder if isinstance(embedder, Embedder) else Embedder(embedder)
    texts, ids, names = [item.text for item in pool.items], pool.ids, list(pool.subscales)
    pieces = encoder.tokens(texts)
    predictors, notes = _predictors(predictor, encoder, pieces)
    keying = next((each.keying for each in reversed(predictors) if each.keying), None)

    wording = WordingFeatures.read(texts, [item.reverse for item in pool.items], encoder)
    similarity = cosines(wording.vectors)
    number = {name: index for index, name in enumerate(names)}
    subscale = np.array([number[pool.subscale_of(item)] for item in pool.items])
    affinity = affinities(similarity, subscale)
    repeats, closer = near_duplicates(similarity, redundant), misplaced(affinity, subscale)
    dimensions, about_dimensions = embedding_dimensions(
        similarity, wording.vectors.shape[1], ids, network, seed
    )

    def check(index: int, name: str) -> SubscaleCheck:
        rows = np.flatnonzero(subscale == index).tolist()
        scale, own, alone = wording.take(rows), affinity[:, index].tolist(), len(rows) == 1
        pairs = pair_similarities(scale.vectors)
        predictions, warnings = _predict(predictors, scale)
        alpha = predictions.pop(ALPHA, None)
        flagged = list(compress(rows, doubtful_keys(keying, scale))) if keying and not alone else []
        if flagged:
            warnings.append(_ABOUT_KEYS)
        if long := [ids[row] for row in rows if len(pieces[row]) > MAX_TOKENS]:
            warnings.append(f"Only the first {MAX_TOKENS} tokens of {', '.join(long)} were read.")
        return SubscaleCheck(
            n=len(rows),
            warnings=(*notes, *about_dimensions, *warnings),
            instrument=pool.name,
            subscale=name,
            mean_similarity=None if alone else float(pairs.mean()),
            sd_similarity=float(pairs.std(ddof=1)) if len(pairs) > 1 else None,
            predicted_alpha=alpha.value if alpha else None,
            predicted_alpha_interval=alpha.interval if alpha else None,
            prediction=next(iter(predictions.values()), None),
            redundant=tuple(
                Redundant(ids[row], ids[repeats[row]], float(similarity[row, repeats[row]]))
                for row in rows
                if row in repeats
            ),
            misplaced=tuple(
                Misplaced(ids[row], names[closer[row]], float(affinity[row, closer[row]]), own[row])
                for row in rows
                if row in closer
            ),
            probably_reversed=tuple(ids[row] for row in flagged if wording.keys[row] > 0),
            probably_not_reversed=tuple(ids[row] for row in flagged if wording.keys[row] < 0),
            n_dimensions=len(set(dimensions) - {None}) or None,
            items=tuple(
                ItemCheck(
                    id=ids[row],
                    text=texts[row],
                    reverse=pool.items[row].reverse,
                    mean_similarity=None if alone else own[row],
                    dimension=dimensions[row],
                    position=row,
                )
                for row in rows
            ),
            similarity=similarity,
        )

    return Results([check(index, name) for index, name in enumerate(names)])


def _predictors(
    own: str | Path | Predictor | None, embedder: Embedder, pieces: Sequence[Sequence[str]]
) -> tuple[list[Predictor], list[str]]:
    """The predictors that apply, the user's last, and why the shipped one does not."""
    chosen = [] if own is None else [Predictor.load(own)]
    if chosen and not chosen[0].fits(embedder):
        raise InputError(
            f"The predictor was trained on the embeddings of {chosen[0].embedder}, which differ "
            f"from those of {embedder.name}.",
            "Use that embedder, or train it again with this one.",
        )
    shipped = Predictor.load()
    if not shipped.fits(embedder):
        cause = f"it was trained on the embeddings of {shipped.embedder}"
    elif not reads_as_english(pieces):
        cause = (
            "the items do not read as plain English sentences. With an English embedder, "
            "their similarities may reflect spelling more than meaning; choose a multilingual one"
        )
    else:
        return [shipped, *chosen], []
    return chosen, [f"The shipped predictor of alpha and reverse keys is not used, as {cause}."]


def _predict(
    predictors: Sequence[Predictor], scale: WordingFeatures
) -> tuple[dict[str, Prediction], list[str]]:
    if len(scale) == 1:
        return {}, ["One item has no similarity within its subscale, and no alpha."]
    found, warnings = {}, []
    for outcome, predictor in {each.outcome: each for each in predictors}.items():
        fewest, most = predictor.lengths
        cause = f"the training scales had {fewest} to {most} items, and this has {len(scale):,}."
        if len(scale) > 2 * most:
            warnings.append(f"No {outcome} is predicted: {cause}")
            continue
        found[outcome] = Prediction(outcome, *predictor.predict(scale))
        if not fewest <= len(scale) <= most:
            warnings.append(f"The predicted {outcome} is an extrapolation: {cause}")
    return found, warnings
