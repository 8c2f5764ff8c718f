"""The terms of the trade, for the page to define where it first uses each."""

# ruff: noqa: E501

import re

# Each term, the pattern that finds it, and its meaning.
_TERMS = (
    ("Persona", r"personas?", "A person whom the model is told to answer as."),
    ("Row-level", r"row-level", "Counting every set of answers as if it came from another person."),
    ("Repeat", r"repeats", "One of several times that the same prompt is sent."),
    ("Condition, cell", r"cells?|conditions", "One combination of the things that the study varies."),
    ("Wave", r"waves?", "One of several occasions on which the same respondents answer."),
    ("Variant", r"variants?", "One way of asking, such as another wording or order of the options."),
    ("Valence", r"valence", "How positive or negative something is, such as an event or a word."),
    ("Conjoint", r"conjoint", "A choice among profiles whose features are drawn at random."),
    ("Subscale, total", r"subscales?|totals", "A subscale is a set of items that are added into one score, the total."),
    ("Keyed", r"keyed|scoring key", "The key says which subscale each item is in, and which items are reverse-worded. A keyed score has those turned round."),
    ("Prorated", r"prorated", "Scaled up from the items that were answered."),
    ("SD", r"SDs?|standard deviations?", "The standard deviation: how far respondents typically lie from the mean."),
    ("95% interval", r"95% intervals?|\d+ \[-?\d+", "The range of values that the data leave plausible. It often stands in brackets."),
    ("Significant, clear", r"significant(?:ly)?|(?:is|are|no) clear", "Larger than chance would readily give: p is under .05 after allowing for the number of tests."),
    ("Not established", r"not established|is established", "The data cannot decide. It does not mean that the claim is false."),
    ("These prompts only", r"these prompts only", "There are too few personas to speak of others like them."),
    ("Holm's correction", r"Holm's", "It raises p values to allow for the number of tests."),
    ("Interaction", r"interactions?", "The effect of one thing depends on another."),
    ("Rank, percentile", r"in rank|percentile", "A score's place among all the scores, from 0 for the lowest to 100 for the highest."),
    ("H", r"H and|row-level H", "The Kruskal-Wallis statistic, which grows as groups differ in rank."),
    ("Marginal mean", r"marginal means?", "The mean at one level of a factor, over all the levels of the others."),
    ("Raking", r"rak(?:ed|ing)", "Weighting respondents so that the sample has the population's make-up."),
    ("Effective n", r"effective (?:n|sample)", "The size of a simple random sample that would be as precise."),
    ("Total variation distance", r"total variation", "The share of answers that would have to change for two sets of shares to be equal."),
    ("Held out", r"held[- ]out", "Kept back while a prediction is learnt, so as to test it fairly."),
    ("Margin", r"margin of (?:equivalence|[\d.]+ SD)", "The largest difference from the humans that still counts as alike."),
    ("Variance ratio", r"variance ratios?", "The variance of these scores divided by the humans'. Under 1, the respondents are more alike than people are."),
    ("Wasserstein distance", r"Wasserstein|Distance \(points", "How far the scores would have to move, on average, to have the humans' distribution."),
    ("Acquiescence", r"acquiescence", "The tendency to agree, whatever an item says."),
    ("Straight lines", r"straight[- ]lin\w+", "Giving every item the same answer."),
    ("Extreme answers", r"extreme answers", "Ratings at either end of the scale."),
    ("Duplicates", r"duplicates", "Respondents whose answers are all the same as another's."),
    ("Reliability", r"reliabilit(?:y|ies)", "How much of the differences in a score are more than measurement error."),
    ("Alpha", r"alpha", "How well a scale's items agree, up to 1. The customary minimum is 0.70."),
    ("Omega", r"omega", "Like alpha, but it allows some items to reflect the trait more than others."),
    ("G, phi", r"G|phi", "The reliability of a persona's mean score, for ranking personas (G) and against a fixed cut-off (phi)."),
    ("Correlation, r", r"r =", "How closely two things rise together, from −1 to 1. At 0 they are unrelated."),
    ("HTMT", r"HTMT", "How strongly items correlate across two scales, against within each. Above 0.85 the scales may measure one thing."),
    ("Dimension", r"dimensions?", "A cluster of items that are answered alike, and so seem to measure one thing."),
    ("Purity", r"purity", "The share of items that are in the commonest subscale of their dimension. It falls when subscales merge. Inverse purity falls when one splits."),
    ("Partial correlation", r"partial correlations?", "The correlation of two items with all the others held constant."),
    ("Bootstrap", r"bootstrap|replicates", "Repeating an analysis on many samples like this one, the replicates, to see how much it varies."),
    ("Factor model", r"factor models?|one factor|a factor for", "It explains the answers by a few unseen traits, which are called factors."),
    ("Eigenvalue", r"eigenvalues?", "How much of the items' variance one factor could explain."),
    ("Kaiser criterion, parallel analysis", r"Kaiser|parallel analysis", "Two ways to count factors, by setting each eigenvalue beside what chance gives."),
    ("polyDETECT", r"polyDETECT", "A check of whether items still share something once their total is known."),
    ("Heywood case", r"Heywood", "An impossible estimate, such as a negative variance. It shows that a factor model does not suit the items."),
    ("Positive definite", r"positive definite", "Correlations are so when they can all hold at once."),
    ("Loading", r"loadings?", "How strongly an item reflects a factor."),
    ("CFI", r"CFI", "The comparative fit index of a factor model. Near 1 is good."),
    ("RMSEA, SRMR", r"RMSEA|SRMR", "Two indices of a factor model's misfit. Near 0 is good."),
    ("Invariance", r"invariance", "Whether items measure the same in each group: the same factors (configural), equal loadings too (metric), and equal intercepts too (scalar)."),
    ("Item response model", r"[Ii]tem response models?|GRM", "It gives the chance of each answer from the respondent's trait and the item's properties. The graded response model, or GRM, is the one for ratings."),
    ("Trait", r"traits?", "What a subscale measures."),
    ("Word norms", r"word norms?", "People's ratings of words, for qualities such as how pleasant or concrete each is."),
    ("Arousal", r"arousal", "How exciting, and not calming, a word is."),
    ("Age of acquisition", r"age of acquisition", "How late in life a word is usually learnt."),
    ("Dominance", r"dominance", "How much a word suggests being in control."),
    ("Concreteness", r"concreteness", "How far a word names something that can be seen or touched."),
    ("Gender association", r"gender association", "How masculine, and not feminine, a word seems."),
    ("Imageability", r"imageability", "How easily a word brings a picture to mind."),
)  # fmt: skip
# The names of tables' columns that are no plain words.
_COLUMNS = {
    "n": "The number of respondents.",
    "sd": "The standard deviation.",
    "se": "The standard error: how much the estimate would differ between samples.",
    "df": "The degrees of freedom of a test.",
    "p": "How often chance alone would give a result this extreme.",
    "p adjusted": "p after allowing for the number of tests.",
    "low": "With high, the ends of an interval.",
    "q1": "With q3, the ends of the middle half.",
    "cohens d": "The difference in means, in standard deviations.",
    "cliffs delta": "How much more often one group's totals exceed the other's than the reverse.",
    "epsilon squared": "The share of the variation in ranks that lies between the levels.",
    "item rest": "An item's correlation with the total of the others.",
    "admissible": "Whether all the estimates are possible ones, with no negative variance or correlation beyond 1.",
    "pvalue": "How often chance alone would give a misfit this large.",
    "tefi": "The total entropy fit index of a set of dimensions. Lower is better.",
    "wto": "The weighted topological overlap: how nearly one item repeats another.",
    "structural consistency": "The share of replicates in which a dimension keeps all its items.",
    "ekc reference": "What chance gives, by the empirical Kaiser criterion.",
    "communality": "The share of an item's variance that the factors explain.",
    "detect": "With assi and ratio, how much the items share once their total is known.",
    "chisq": "The chi-square statistic of a model's misfit.",
    "tli": "The Tucker-Lewis index of fit. Near 1 is good.",
    "std loading": "The loading, standardised.",
    "aic": "With bic, an index that weighs fit against complexity. Lower is better.",
    "loglik": "The log-likelihood of the model.",
    "a": "An item's slope: how sharply it separates those low on the trait from those high.",
    "difficulty": "The mean of the thresholds b, the levels of the trait at which answers step up.",
}
# A pattern's capitals must be there, so that G is not found in "e.g.".
_PATTERNS = [
    (term, re.compile(rf"\b(?:{pattern})(?!\w)", re.I * pattern.islower()), meaning)
    for term, pattern, meaning in _TERMS
]


def column_terms(header: list[str]) -> list[tuple[str, str]]:
    return [(name, _COLUMNS[name]) for name in header if name in _COLUMNS]


class Glossary:
    """Asked in the order of the page, it tells the terms that are new from those defined above."""

    def __init__(self) -> None:
        self._defined: set[str] = set()

    def terms(self, text: str) -> tuple[dict[str, str], dict[str, str]]:
        """The new terms in the text and the earlier ones, in the order in which it uses them."""
        found = sorted(
            (match.start(), term, meaning)
            for term, pattern, meaning in _PATTERNS
            if (match := pattern.search(text))
        )
        new = {term: meaning for _, term, meaning in found if term not in self._defined}
        self._defined.update(new)
        return new, {term: meaning for _, term, meaning in found if term not in new}
