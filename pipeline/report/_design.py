"""How a study was set up, and where that departs from the paper."""

from collections.abc import Iterable, Iterator

from pipeline.baselines import ON_CELLS
from pipeline.core import NO_LIMIT, Mode
from pipeline.data import N_FOLDS
from pipeline.report._findings import Findings
from pipeline.study import Dimension, Range, RateRange, Relative
from pipeline.wording import on_the_front, on_the_walk, phrases

_MOST_INPUTS_NAMED = 12
_OF_THE_PAPER = (
    "The encoder is the paper's, with hard attention and no softmax or LayerNorm. Ties go to the first token."
)
_MODES = {
    Mode.use_up: "use_up: a fit grows until its sizes admit no more, so they alone set its capacity.",
    Mode.at_most: "at_most: the sizes are upper limits, within which the learner makes the best model that it can.",
}
_BASELINES = {
    "constant": "The constant gives each class its share of the training rows, and so predicts the majority class.",
    "spline": "The spline is least squares on quadratic tensor B-splines; it is told the active inputs.",
    "neighbours": "The neighbours are the nearest rows in all inputs, so irrelevant inputs harm them.",
    "proof": "The proof is Theorem 2's encoder, built from the true posterior with no training.",
    "logistic": "Logistic is scikit-learn's logistic regression, with its default penalty.",
    "boosting": "Boosting is scikit-learn's HistGradientBoostingClassifier, untuned.",
    "tuned_boosting": "Tuned boosting is that classifier at the best of 12 settings and of up to 500 trees.",
    "mlp": "The mlp is scikit-learn's multilayer perceptron, at the best of 9 settings and of up to 150 epochs.",
    "holdout": "Holdout is the study's learner, with the h whose Brier score is least on a quarter of its labels.",
    "penalized": "Penalized is the study's learner, choosing all its sizes by its own complexity penalty.",
}
_OLDER_INPUTS = "the encoder's inputs, which were clipped and had only each column's 32 commonest levels"


def design(findings: Findings) -> phrases.Rows:
    """Each row is a heading and its text."""
    study, summary = findings.study, findings.summary
    config, facts, limits = study.config, study.facts, study.config.limits
    space = (f"{symbol}: {_in_words(dimension)}" for symbol, dimension in config.space.dimensions().items())
    devices = " and ".join(sorted({result.device for result in findings.results}))
    rows = {
        "Task": phrases.Verbatim(facts.description),
        "Formula": phrases.Verbatim(facts.formula),
        "(p, K)": _pairs(findings),
        "Bayes risk": phrases.percent(facts.bayes_risk) if findings.is_known else "unknown",
        "Inputs": _inputs(findings),
        "Sizes": phrases.at(study.sample_sizes),
        "Seeds": _seeds(findings),
        "Learner": config.learner.describe(),
        "Mode": _MODES[study.mode] * config.learner.has_sizes,
        "Ranges": "; ".join(space),
        "Search": _search(findings),
        "Profiles": _profiles(findings),
        "Limits": f"A fit is skipped if it is estimated above {limits.seconds:,g} s or {limits.gigabytes:,g} GB.",
        "Run": f"On {devices}, by hardmax {' and '.join(summary.versions)}." * bool(devices),
    }
    return [[heading, text] for heading, text in rows.items() if text]


def deviations(findings: Findings) -> Iterator[str]:
    config = findings.study.config
    yield from config.learner.deviations()
    if not config.learner.has_sizes:
        return
    if config.space.departs_from_the_paper:
        yield "Only the variant named paper is the theorem's encoder. The theorem says nothing of the others."
    elif config.learner.is_encoder:
        yield _OF_THE_PAPER
    if any(result.L_n == NO_LIMIT and not result.open_sizes for result in findings.results):
        yield "With L_n = none there is no budget, which the theorem's estimator has."
    if over := sum((result.nnz or 0) > result.L_n for result in findings.results):
        yield f"There are more nonzeros than L_n allows in {phrases.counted(over, 'trial')}."
    if constraint := findings.study.compared_with:
        yield (
            "The paper leaves rounding, the base of logarithms and Theorem 1's N open. Here sizes are rounded up, "
            "logarithms are natural and N is Theorem 2's."
        )
        if not constraint.meets_theorem_2:
            yield "Theorem 1 rests on Theorem 2, which needs p ≥ 1. This task's p is lower."
    yield "The theorem fixes the sizes in advance. Here the best ones are chosen on validation data."
    if config.embedding:
        yield "The inputs come from a pretrained model, and are rescaled by a map that is fitted to the training rows."
    elif config.task.scaled:
        yield (
            "Missing values are filled in, categories become indicators and inputs are rescaled, all by a map that is "
            "fitted to the training rows."
        )
    if findings.study.facts.n_encoders > 1:
        yield (
            "The paper has two classes. Here each class has an encoder against the rest; their estimates are clipped "
            "and divided by their sum, and the Brier score is half the sum of the classes' squared errors."
        )


def baselines(findings: Findings) -> str:
    names = findings.study.config.baselines or ()
    return " ".join([*(_BASELINES[name] for name in names), *_what_the_baselines_get(findings)])


def _what_the_baselines_get(findings: Findings) -> Iterator[str]:
    """Of real data. A synthetic task's inputs are the same for all."""
    names = set(findings.study.config.baselines or ()) - {"constant"}
    if findings.is_known or not names:
        return
    is_older = [one.had_32_levels for one in findings.results if one.baseline in names]
    if is_older and all(is_older):
        yield f"They got {_OLDER_INPUTS}."
        return
    if findings.study.facts.text_length is not None:
        yield "Of a text, they get the same principal components of the pretrained model's states as the encoder."
    if "logistic" in names:
        yield (
            "Logistic regression gets an indicator for every level of a category, and standardised numbers that are "
            "not clipped. A missing number becomes the median, and has an indicator."
        )
    if names & {"boosting", "tuned_boosting"}:
        yield (
            "Boosting gets numbers as they are, missing values as missing, and categories as categories. A column with "
            "many rare levels also gives it each class's share by level, counted on other training rows; "
            "one with over 255 levels gives only those."
        )
    if others := sorted(names - set(ON_CELLS)):
        yield f"The encoder's own inputs go to {phrases.listed(others)}."
    if any(is_older):
        yield f"The trials of release 0.5.0 or earlier got {_OLDER_INPUTS}."


def _inputs(findings: Findings) -> str:
    facts, embedding = findings.study.facts, findings.study.config.embedding
    if facts.text_length is None:
        active = ", ".join(f"x[{token},{column}]" for token, column in facts.active_inputs)
        if len(facts.active_inputs) > _MOST_INPUTS_NAMED:
            active = f"{len(facts.active_inputs)} of the inputs"
        return f"l = {facts.seq_len}, d = {facts.d_token}" + f"; the posterior depends on {active}" * bool(active)
    texts = f"Texts of {facts.text_length:,.0f} characters on average."
    if not embedding:
        return texts
    return phrases.Verbatim(
        f"{texts} The encoder reads the {embedding}: the means over equal runs of the first {embedding.tokens} "
        "tokens, reduced to the principal components of each fit's training rows."
    )


def _pairs(findings: Findings) -> str:
    task = findings.study.config.task
    if not findings.is_known:
        return f"unknown; {findings.study.compared_with} is assumed" if findings.study.compared_with else "unknown"
    if task.control:
        return f"{task.constraint}, which is wrong on purpose"
    if not task.within_constraint:
        return f"none, as the posterior is discontinuous; {findings.study.compared_with} is assumed"
    return str(task.constraint) + ", a class that holds this task, which may be smoother" * (not task.exact)


def _seeds(findings: Findings) -> str:
    count = f"{_per_size(findings.study.config.seeds)}, from study seed {findings.study.config.seed}."
    if findings.is_known:
        return f"{count} Each draws the training data afresh."
    rows = "the training file" if findings.study.facts.test_file else "the rows outside the test part"
    return (
        f"{count} Each splits {rows} afresh. All share the test rows and many training rows, "
        "so their spread understates the uncertainty."
    )


def _per_size(seeds: int | Iterable[int]) -> str:
    return (
        f"{seeds} for each n" if isinstance(seeds, int) else f"{phrases.listed(map(str, seeds))}, from the least n up"
    )


def _search(findings: Findings) -> str:
    study, search = findings.study, findings.study.config.search
    budgets = sorted({study.n_search_trials(n) for n in study.sample_sizes})
    budget = " to ".join(map(str, sorted({budgets[0], budgets[-1]})))
    text = (
        f"Optuna, with the sampler {search.sampler}. Trials for each n: {budget}, each on "
        f"{phrases.counted(search.repeats, 'data set')}. {_selection(findings)}"
    )
    starts = ["the smaller n's winner"] * (len(study.sample_sizes) > 1) + ["the theorem's setting"] * bool(
        study.constraint
    )
    if study.starts_warm and starts:
        text += f" It starts from {' and from '.join(starts)}."
    return text + " A trial outside the best third after a ninth or a third of its steps is stopped." * search.halving


def _selection(findings: Findings) -> str:
    search, objective = findings.study.config.search, findings.study.objective
    score = phrases.ERRORS[objective.measure]
    folds = f"A trial's {score} is cross-validated on {search.folds} of {N_FOLDS} folds. " * bool(search.folds)
    if objective.second:
        return f"It minimises {phrases.goals(objective)}. {folds}{on_the_front(findings.study)}"
    if findings.is_known:
        return (
            f"The winner has the lowest {score} on validation inputs, computed from the true posterior: an oracle that "
            "real data lacks."
        )
    if not search.folds:
        return f"The winner has the lowest {score} on validation rows."
    leader = "The lowest score leads"
    if search.open_sizes:
        scales = " and ".join(f"{penalty:g}" for penalty in findings.study.config.learner.open_penalties)
        leader = f"Open sizes are also tried with {scales} times the usual penalty. " * bool(scales)
        leader += "The open-size fit leads unless another trial is shown to be better"
    unless = ", unless a setting with no more nonzeros scores lower" * (objective.measure != "brier")
    return (
        f"{folds}{leader}. Among the settings that are shown to be as good as the leader, the one with the fewest "
        f"nonzeros wins{unless}."
    )


def _profiles(findings: Findings) -> str:
    study = findings.study
    if not any(map(study.is_profiled, study.sample_sizes)):
        return "There are none, so the best setting is the search's winner."
    widen, reselect = study.profiling.widen, study.profiling.reselect
    varied = "h, with the number of bumps," if study.takes_worst_case else "Each size"
    text = f"{varied} is varied around the winner on a fixed log grid, or on its listed values, with seeds of its own."
    text += f" Those are {_per_size(study.profiling.seeds)}." if study.profiling.seeds else ""
    text += f" A profile may exceed its range by a factor of {widen:g}, and go down to 1." * (widen > 1)
    text += f" {on_the_walk(study)}."
    if not reselect:
        return f"{text} The best setting is the search's winner."
    rule = "by the search's rule" if study.objective.second else "by its mean score"
    walked = "profile of h" if study.takes_worst_case else f"profiles of {study.profiling.symbol} and L_n"
    return f"{text} The best setting is chosen {rule}, among the winner and the {walked}."


def _in_words(dimension: Dimension) -> str:
    if isinstance(dimension, Relative):
        return f"Theorem 1's times {_in_words(dimension.times)}"
    if isinstance(dimension, Range | RateRange):
        return f"{dimension.low} to {dimension.high}" + " (log scale)" * dimension.log
    if isinstance(dimension, tuple):
        return ", ".join(map(_in_words, dimension))
    return "none" if dimension == NO_LIMIT else str(dimension)
