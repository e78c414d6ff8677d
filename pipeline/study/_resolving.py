"""From a config and its task to a study with nothing left open."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.baselines import STANDARD, Baseline, obstacle
from pipeline.core import CHOICES, PAPER, SYMBOLS, InputError, Sizes
from pipeline.data import Facts
from pipeline.learners import Dense, LearnerConfig, Spline
from pipeline.pretrained import Embedding
from pipeline.study._config import MAX_TRIALS, MIN_SAMPLES, Profiling, StudyConfig
from pipeline.study._space import Space
from pipeline.study._study import DEFAULT_TRIALS, Study
from pipeline.tasks import Task
from pipeline.trial import TrialRunner

_DEFAULT_SIZES = (250, 1000, 4000)
_DEFAULT_BASELINES: tuple[Baseline, ...] = ("constant", "spline")
_MAX_NUMBERS = 10**9  # in one training set


def prepare(config: StudyConfig, copies: Mapping[str, Path] | None = None) -> tuple[Study, TrialRunner]:
    """`copies` of the task's files, by their keys, are read in their place."""
    source = config.task.model_copy(update=copies).open(config.seed)
    study = resolve(config, source.facts)
    return study, TrialRunner(config.task, source, study.config.learner, config.seed, config.search.repeats)


def resolve(config: StudyConfig, facts: Facts) -> Study:
    """Fill in what the config leaves to the task and to the space."""
    _refuse_what_needs_steps(config)
    _refuse_what_needs_sizes(config, facts)
    resolved = dict(config) | {
        "task": _task(config, facts),
        "sizes": _sizes(config, facts),
        "learner": _learner(config, facts),
        "space": _space(config),
        "profile": _profile(config, facts),
        "baselines": _baselines(config, facts),
    }
    search = dict(config.search) | {"trials": _trials(Study(StudyConfig.model_validate(resolved), facts))}
    if config.search.sampler == "caps" and not config.has_sizes:
        search["sampler"] = "tpe"
    return Study(StudyConfig.model_validate(resolved | {"search": search}), facts)


def _task(config: StudyConfig, facts: Facts) -> Task:
    """An encoder reads texts through an embedding, and the other learners as they are."""
    if facts.text_length is None:
        return config.task
    return config.task.model_copy(update={"embedding": (config.embedding or Embedding()) if config.has_sizes else None})


def _learner(config: StudyConfig, facts: Facts) -> LearnerConfig:
    """The spline is told the task's active inputs."""
    learner = config.learner
    if not isinstance(learner, Spline):
        return learner
    if learner.inputs is None and (reason := obstacle("spline", config.task, facts)):
        raise InputError(f"learner.kind: the spline cannot run, as {reason}; choose grow, or set learner.inputs")
    told = Spline.model_validate({"inputs": learner.inputs or facts.active_inputs})
    told.inputs_within(facts.seq_len, facts.d_token)  # refuses now what every trial would
    return told


def _space(config: StudyConfig) -> Space:
    """A choice that is left open is the paper's."""
    given = {symbol: choices for symbol in CHOICES if (choices := getattr(config.space, symbol))}
    if isinstance(config.learner, Dense):
        return config.space.model_copy(update={symbol: (one,) for symbol, one in PAPER._asdict().items()} | given)
    if given:
        raise InputError(
            f"space.{next(iter(given))}: the {config.learner.kind} learner has no variants; "
            "remove the key, or set learner.kind to dense"
        )
    return config.space if config.has_sizes else config.space.model_copy(update=dict.fromkeys(Sizes._fields))


def _profile(config: StudyConfig, facts: Facts) -> bool | Profiling:
    """A config that does not ask for profiles keeps its winners, so that they only add to what it gives.

    The spline is there for its slopes alone, which need the better choice.
    """
    is_known = facts.bayes_risk is not None
    if config.profile and not is_known:
        raise InputError("profile: a profile compares L2 errors, which need a known posterior; make it false")
    if config.profile is None:
        return is_known and config.learner.kind != "dense" and Profiling(reselect=config.learner.kind == "spline")
    return config.profile


def _baselines(config: StudyConfig, facts: Facts) -> tuple[Baseline, ...]:
    if not config.has_sizes:
        if others := [name for name in config.baselines or () if name != "constant"]:
            raise InputError(f"baselines: {others[0]} needs an encoder's numbers, not texts; remove it from the list")
        return ("constant",) if config.baselines is None else config.baselines
    if config.baselines is None and facts.bayes_risk is None:
        return STANDARD
    if config.baselines is None:
        return tuple(name for name in _DEFAULT_BASELINES if not obstacle(name, config.task, facts))
    for name in config.baselines:
        if reason := obstacle(name, config.task, facts):
            raise InputError(f"baselines: {name} cannot run, as {reason}; remove it from the list")
    return config.baselines


def _refuse_what_needs_steps(config: StudyConfig) -> None:
    if config.learning_rate is not None:
        return
    stepping = "gradient" if config.has_sizes else "char_cnn or bert"
    learner, fix = f"the {config.learner.kind} learner", f"or set learner.kind to {stepping}"
    if config.space.learning_rate is not None:
        raise InputError(f"space.learning_rate: {learner} has no learning rate; remove the key or make it null, {fix}")
    if config.search.halving:
        raise InputError(f"search.halving: {learner} has no learning curve to be stopped on; make it false, {fix}")


def _refuse_what_needs_sizes(config: StudyConfig, facts: Facts) -> None:
    space, learner = config.space, f"the {config.learner.kind} learner"
    if space.penalty and "penalty" not in config.rates:
        raise InputError("space.penalty: only the penalty of the tfidf learner is searched; remove the key")
    for symbol, name in zip(SYMBOLS, Sizes._fields, strict=True):
        if config.has_sizes and getattr(space, name) is None:
            raise InputError(f"space.{symbol}: {learner} needs it; give a value, a list or a range, or remove the key")
        if not config.has_sizes and getattr(space, name) and name in space.model_fields_set:
            raise InputError(f"space.{symbol}: {learner} has none of the five sizes; remove the key")
    if not config.has_sizes and config.theorem:
        raise InputError(f"theorem: {learner} has none of the sizes that it prescribes; make it false")
    if not config.has_sizes and facts.text_length is None:
        raise InputError(
            f"learner.kind: {learner} reads texts, and this task was not found to have any; choose grow, "
            "or give a file and name its texts in task.text"
        )


def _trials(study: Study) -> int:
    search = study.config.search
    if search.trials or search.sampler != "grid":
        return search.trials or DEFAULT_TRIALS
    if (n_points := max(study.space_at(n).n_points for n in study.sample_sizes)) > MAX_TRIALS:
        raise InputError(
            f"space: the full grid has {n_points:,} points, over the limit of {MAX_TRIALS:,}; "
            "write lists in place of ranges, or set search.trials to try a part of it"
        )
    return n_points


def _sizes(config: StudyConfig, facts: Facts) -> list[int]:
    most = facts.max_samples
    usual = [n for n in (most // 16, most // 4) if n >= 5 * MIN_SAMPLES] + [most] if most else _DEFAULT_SIZES
    wanted = config.sizes or usual
    if most is None and "all" in wanted:
        raise InputError("sizes: `all` means all training rows of a file; give this task numbers")
    sizes = sorted({most or 0 if n == "all" else n for n in wanted})
    if most is not None and sizes[-1] > most:
        raise InputError(
            f"sizes: {sizes[-1]} is more than the {most} training rows that testing and validation leave; "
            "write `all` for all of them"
        )
    if sizes[-1] * facts.seq_len * facts.d_token > _MAX_NUMBERS:
        limit = _MAX_NUMBERS // (facts.seq_len * facts.d_token)
        raise InputError(f"sizes: {sizes[-1]} is over the limit for this l and d; give at most {limit}")
    return sizes
