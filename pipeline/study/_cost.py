"""What one fit will cost, from its sizes alone, so that every machine skips the same settings.

The constants are fitted to CPU times on one core. benchmarks/cost.py checks them, and docs/theory.md has the result.
Changing them changes what a stored study counts as skipped, and so where its profiles end.
"""

import math
from typing import NamedTuple

from pipeline.core import VARIANTS, Sizes
from pipeline.data import Facts
from pipeline.encoder import Architecture, Block
from pipeline.learners import MAX_SPLINE_SIZE, CharCnn, Dense, Gradient, LearnerConfig, Spline, TextLearner, Tfidf

_NONZEROS_PER_TERM = 4
_LIBRARIES = 0.55  # gigabytes
_VALIDATION_ROWS = 20_000  # of a synthetic task
_SECONDS_PER_PRODUCT = 4e-11  # in large matrix products
_BERT_LAYER, _BERT_LAYERS = 7.1e6, 12  # the weights in one, and their number


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def estimate_cost(learner: LearnerConfig, facts: Facts, n_samples: int, sizes: Sizes) -> Cost:
    """Of one fit, with all its encoders. A search trial makes `search.repeats` fits, one after the other."""
    if isinstance(learner, TextLearner):
        return _of_texts(learner, facts, n_samples)
    n_inputs = facts.seq_len * facts.d_token
    if isinstance(learner, Gradient):
        fit = _gradient(learner, facts, sizes)
    elif isinstance(learner, Dense):
        fit = _dense(learner, facts, sizes)
    elif isinstance(learner, Spline):
        fit = _spline(n_samples, len(learner.inputs or facts.active_inputs), sizes)
    else:
        fit = _grow(n_samples, n_inputs, sizes)
    # Inputs are float64. Held-out ones are copied once when scored, and training ones a few times.
    rows = 2 * ((facts.n_test or 0) + (facts.max_samples or _VALIDATION_ROWS)) + 4 * n_samples
    # Encoders that take steps are trained abreast, each on its own copy of the rows.
    others = (
        (facts.n_encoders - 1) * isinstance(learner, Gradient | Dense) * (fit.gigabytes + 8e-9 * n_samples * n_inputs)
    )
    held = _LIBRARIES + 8e-9 * rows * (n_inputs + 2 * facts.n_encoders)
    return Cost(facts.n_encoders * fit.seconds, held + fit.gigabytes + others)


def _grow(n_samples: int, n_inputs: int, sizes: Sizes) -> Cost:
    """It fills every stage that the sizes allow. A round scans the rows, sums their Gram matrix and solves that."""
    stages = min(sizes.n_copies, sizes.n_layers)
    terms = min(sizes.n_heads * stages, sizes.max_nonzeros / _NONZEROS_PER_TERM)
    per_row = 6e-7 * n_inputs + 1.1e-6 * terms + 2e-9 * terms**2
    seconds = 0.04 + 2.7e-3 * terms + 3.7e-8 * terms**3 + n_samples * per_row
    derivatives = min(6e-8 * n_samples * terms, 0.4)  # beyond that they are computed again, not kept
    return Cost(seconds, derivatives + 3e-7 * terms**2)


def _gradient(learner: Gradient, facts: Facts, sizes: Sizes) -> Cost:
    """A step costs the same at any n. Each weight acts at every position, and each head compares every pair of them."""
    seq_len = max(facts.seq_len, 2)
    d_model = sizes.n_heads * sizes.n_copies * (facts.d_token + seq_len + 4)
    weights = min(sizes.max_nonzeros, sizes.n_layers * d_model * (d_model + 2 * sizes.d_ff))
    heads = min(sizes.n_heads * sizes.n_layers, weights / _NONZEROS_PER_TERM)
    per_row = 7e-10 * weights * seq_len + 2e-9 * heads * seq_len**2
    return Cost(learner.steps * (1.4e-3 + learner.batch_size * per_row), 2e-6 * weights)


def _dense(learner: Dense, facts: Facts, sizes: Sizes) -> Cost:
    """Of the standard variant, which is the largest. Every weight acts at every position, whatever L_n is."""
    shape = Architecture.of(sizes, Block(max(facts.seq_len, 2), facts.d_token))
    weights = sum(map(math.prod, shape.shapes_of(VARIANTS["standard"]).values()))
    states = shape.n_layers * shape.seq_len * (10 * shape.d_model + 3 * shape.n_heads * shape.seq_len + 2 * shape.d_ff)
    per_step = 1e-3 * (1 + shape.n_layers) + learner.batch_size * (1e-10 * weights * shape.seq_len + 1e-8 * states)
    return Cost(learner.steps * per_step, 4e-8 * weights + 8e-9 * learner.batch_size * states)


def _of_texts(learner: TextLearner, facts: Facts, n_samples: int) -> Cost:
    """A training pass takes three times a forward one. Any pretrained model is taken to be as large as BERT."""
    length, scored = facts.text_length or 0, n_samples + 1.5 * (facts.n_test or 0)
    if isinstance(learner, Tfidf):
        grams = learner.longest * length / 6
        weights = min(learner.features, n_samples * grams) * facts.n_encoders
        seconds = 1 + 2e-6 * scored * grams + 2e-6 * (weights + n_samples * grams * facts.n_encoders / 4)
        return Cost(seconds, _LIBRARIES + 1e-7 * weights + 2e-8 * n_samples * grams)
    passes = 3 * learner.epochs * n_samples + scored
    if isinstance(learner, CharCnn):
        states = learner.characters * learner.filters
        products = states * (7 * 70 + 3.7 * learner.filters + learner.hidden / 27) + learner.hidden**2
        return Cost(_SECONDS_PER_PRODUCT * passes * products, _LIBRARIES + 3e-8 * max(learner.batch_size, 128) * states)
    tokens = min(learner.tokens, 2 + length / 4.4)
    layers = learner.layers * passes + max(_BERT_LAYERS - learner.layers, 0) * scored
    return Cost(_SECONDS_PER_PRODUCT * _BERT_LAYER * tokens * layers, 2.0 + min(3.1e-6 * scored * tokens, 4.3))


def _spline(n_samples: int, n_inputs: int, sizes: Sizes) -> Cost:
    """A row meets three basis functions of each input, and adds all their products to a banded Gram matrix."""
    functions, met = min(sizes.n_heads, sizes.max_nonzeros, MAX_SPLINE_SIZE), 3**n_inputs
    return Cost(0.005 + 3e-5 * functions + n_samples * (1.2e-6 + 1.7e-8 * met**2), 2.4e-8 * n_samples * met)
