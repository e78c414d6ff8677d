"""From a config and its task to a study with nothing left open."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.baselines import STANDARD, Baseline, obstacle
from pipeline.core import CHOICES, PAPER, SYMBOLS, InputError, Mode, Sizes
from pipeline.data import N_FOLDS, Facts
from pipeline.pretrained import Embedding
from pipeline.study._config import MAX_TRIALS, MIN_SAMPLES, Profiling, Seeds, StudyConfig
from pipeline.study._space import Space
from pipeline.study._study import DEFAULT_TRIALS, Study
from pipeline.tasks import Task
from pipeline.trial import TrialRunner

_DEFAULT_SIZES = (250, 1000, 4000)
_DEFAULT_BASELINES: tuple[Baseline, ...] = ("constant", "spline")
_ENOUGH_HELD_OUT = 2000  # rows, on which a search trial is scored
_MOST_HELD_OUT = 20_000  # more would take longer to score than a small fit takes, and hardly change a choice
_MAX_NUMBERS = 10**9  # in one training set


def prepare(config: StudyConfig, copies: Mapping[str, Path] | None = None) -> tuple[Study, TrialRunner]:
    """Read the task's files and the learner's. `copies` of `config.files` are read in their place."""
    copies = dict(copies or {})
    config = config.model_copy(update={"learner": config.learner.loaded(copies.pop("learner", None))})
    source = config.task.model_copy(update=copies).open(config.seed)
    study = resolve(config, source.facts)
    study.cost(study.sample_sizes[0], Sizes(1, 1, 1, 1, 1))  # a user's faulty estimate is refused now
    search = study.config.search
    most = None if search.validation_rows == "all" else search.validation_rows
    learner, folds = study.config.learner, search.folds or 0
    return study, TrialRunner(config.task, source, learner, study.mode, config.seed, search.repeats, folds, most)


def resolve(config: StudyConfig, facts: Facts) -> Study:
    """Fill in what the config leaves to the task, the learner and the space."""
    learner, is_real = config.learner, facts.bayes_risk is None
    _refuse_what_needs_steps(config)
    _refuse_what_needs_sizes(config, facts)
    _refuse_what_needs_rows(config, facts)
    config = _for_a_worst_case(config) if Study(config, facts).takes_worst_case else config
    tests_the_proof = not is_real and config.task.kind != "pooled"
    mode = config.mode or ("use_up" if tests_the_proof else "at_most")
    sizes, profile = _sizes(config, facts), _profile(config, facts)
    if isinstance(profile, Profiling) and profile.seeds is not None:
        profile = profile.model_copy(update={"seeds": _ascending_by_size(profile.seeds, sizes, "profile.seeds")})
    resolved = dict(config) | {
        "task": _task(config, facts),
        "sizes": sorted(set(sizes)),
        "seeds": _ascending_by_size(config.seeds, sizes, "seeds"),
        "learner": learner.for_task(facts.seq_len, facts.d_token, facts.active_inputs).for_study(
            tests_the_proof, facts.seq_len
        ),
        "mode": mode,
        "space": _space(config),
        "profile": profile,
        "theorem": learner.runs_theorem if config.theorem is None else config.theorem,
        "baselines": _baselines(config, facts),
        "final_fit": is_real and learner.saves_model if config.final_fit is None else config.final_fit,
    }
    study = Study(StudyConfig.model_validate(resolved), facts)
    _refuse_what_needs_units(study)
    return Study(StudyConfig.model_validate(resolved | {"search": _search(study)}), facts)


def _for_a_worst_case(config: StudyConfig) -> StudyConfig:
    """The constant always runs, since a family on which it has the bound's power tests nothing."""
    if config.search.objective not in (None, ("excess_risk",)):
        raise InputError("search.objective: a worst case is taken of the excess risk; remove the key, or set task.M")
    if config.profile is False:
        raise InputError("profile: the worst member of a family is found by a profile; remove the key, or set task.M")
    if config.search.halving:
        raise InputError("search.halving: a learning curve is of one member, not of the worst; make it false")
    baselines = tuple(dict.fromkeys(["constant", *(config.baselines or ())]))
    usual = {"profile": config.profile or True, "theorem": config.theorem or False, "baselines": baselines}
    return config.model_copy(update=usual)


def _refuse_what_needs_units(study: Study) -> None:
    config, along = study.config, study.profiling.along
    if along == "h":
        return
    if not config.learner.is_encoder or getattr(config.learner, "layout", "packed") != "packed":
        raise InputError(
            "profile.along: d_ff sets the capacity only where h counts real heads and there are hidden units; "
            "set learner.layout to packed, or remove the key"
        )
    if along == "d_ff" and any(study.space_at(n).axes()["h"][1:] for n in study.sample_sizes):
        raise InputError("profile.along: d_ff is profiled at one h; give space.h a single value, such as 1")
    if along == "both" and not study.profiling.reselect:
        raise InputError("profile.reselect: a search's winner need not have d_ff = 2h + 2; make it true")
    if "holdout" in (config.baselines or ()):
        raise InputError("baselines: holdout chooses h alone, which profile.along rules out; remove it from the list")


def _search(study: Study) -> dict[str, Any]:
    search, learner, is_real = study.config.search, study.config.learner, study.facts.bayes_risk is None
    may_be_open = is_real and study.mode is Mode.at_most and learner.chooses_sizes
    if search.open_sizes and not may_be_open:
        raise InputError(
            "search.open_sizes: that takes real data, mode: at_most, and a learner that can choose its sizes, "
            "such as grow; remove the key"
        )
    if is_real and (unknown := [goal for goal in study.objective.goals if goal in ("excess_risk", "root_l2")]):
        nearest = "misclassification_risk" if unknown[0] == "excess_risk" else "brier"
        raise InputError(
            f"search.objective: {unknown[0]} needs the true posterior, which real data lacks; choose {nearest}, "
            "which ranks settings alike"
        )
    suits_caps = learner.has_sizes and not study.objective.second
    return dict(search) | {
        "objective": study.objective.goals,
        "sampler": "tpe" if search.sampler == "caps" and not suits_caps else search.sampler,
        "trials": _trials(study),
        "folds": _usual_folds(study) if search.folds is None else search.folds,
        "validation_rows": search.validation_rows or (_MOST_HELD_OUT if is_real else "all"),
        "open_sizes": may_be_open if search.open_sizes is None else search.open_sizes,
    }


def _usual_folds(study: Study) -> int:
    """A classifier of texts gets one, since it has few settings to choose from, and its fits are long."""
    if study.facts.bayes_risk is not None or not (n_rows := study.facts.n_outside_test):
        return 0
    return min(math.ceil(_ENOUGH_HELD_OUT * N_FOLDS / n_rows), N_FOLDS) if study.config.learner.has_sizes else 1


def _task(config: StudyConfig, facts: Facts) -> Task:
    """An encoder reads texts through an embedding, and the other learners as they are."""
    if facts.text_length is None:
        return config.task
    return config.task.model_copy(
        update={"embedding": (config.embedding or Embedding()) if config.learner.has_sizes else None}
    )


def _space(config: StudyConfig) -> Space:
    """A choice that is left open is the paper's."""
    given = {symbol: choices for symbol in CHOICES if (choices := getattr(config.space, symbol))}
    if config.learner.has_variants:
        return config.space.model_copy(update={symbol: (one,) for symbol, one in PAPER._asdict().items()} | given)
    if given:
        raise InputError(
            f"space.{next(iter(given))}: the {config.learner.kind} learner has no variants; "
            "remove the key, or set learner.kind to dense"
        )
    return config.space if config.learner.has_sizes else config.space.model_copy(update=dict.fromkeys(Sizes._fields))


def _profile(config: StudyConfig, facts: Facts) -> bool | Profiling:
    """A config that does not ask for profiles keeps its winners, unless its learner is there for the slopes."""
    is_known = facts.bayes_risk is not None
    if config.profile and not is_known:
        raise InputError("profile: a profile compares excess errors, which need a known posterior; make it false")
    if config.profile is None:
        return is_known and config.learner.runs_profiles and Profiling(reselect=config.learner.reselects)
    return config.profile


def _baselines(config: StudyConfig, facts: Facts) -> tuple[Baseline, ...]:
    if not config.learner.has_sizes:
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
    if "penalized" in config.baselines and not config.learner.chooses_sizes:
        raise InputError(
            f"baselines: penalized cannot run, as the {config.learner.kind} learner cannot choose its own sizes; "
            "remove it from the list"
        )
    return config.baselines


def _refuse_what_needs_steps(config: StudyConfig) -> None:
    if config.learning_rate is not None:
        return
    stepping = "gradient" if config.learner.has_sizes else "char_cnn or bert"
    learner, fix = f"the {config.learner.kind} learner", f"or set learner.kind to {stepping}"
    if config.space.learning_rate is not None:
        raise InputError(f"space.learning_rate: {learner} has no learning rate; remove the key or make it null, {fix}")
    if config.search.halving:
        raise InputError(f"search.halving: {learner} has no learning curve to be stopped on; make it false, {fix}")


def _refuse_what_needs_sizes(config: StudyConfig, facts: Facts) -> None:
    space, learner = config.space, f"the {config.learner.kind} learner"
    if space.penalty and "penalty" not in config.learner.rates:
        raise InputError(f"space.penalty: {learner} has no penalty that a search may choose; remove the key")
    for symbol, name in zip(SYMBOLS, Sizes._fields, strict=True):
        if config.learner.has_sizes and getattr(space, name) is None:
            raise InputError(f"space.{symbol}: {learner} needs it; give a value, a list or a range, or remove the key")
        if not config.learner.has_sizes and getattr(space, name) and name in space.model_fields_set:
            raise InputError(f"space.{symbol}: {learner} has none of the five sizes; remove the key")
    if not config.learner.has_sizes and config.theorem:
        raise InputError(f"theorem: {learner} has none of the sizes that it prescribes; make it false")
    if not config.learner.has_sizes and facts.text_length is None:
        raise InputError(
            f"learner.kind: {learner} reads texts, and this task was not found to have any; choose grow, "
            "or give a file and name its texts in task.text"
        )


def _refuse_what_needs_rows(config: StudyConfig, facts: Facts) -> None:
    if facts.bayes_risk is None:
        return
    asked = {"search.folds": config.search.folds, "final_fit": config.final_fit}
    for key, is_asked in (asked | {"search.validation_rows": isinstance(config.search.validation_rows, int)}).items():
        if is_asked:
            raise InputError(f"{key}: this is for real data, and the task draws its own; remove the key")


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


def _ascending_by_size(seeds: Seeds, sizes: list[int], key: str) -> Seeds:
    if isinstance(seeds, int):
        return seeds
    if isinstance(seeds, dict):  # on the log-log scale, and level beyond the ends
        counts = np.interp(np.log(sorted(set(sizes))), *np.log(sorted(seeds.items())).T)
        return tuple(round(math.exp(count)) for count in counts)
    if len(seeds) != len(sizes):
        raise InputError(
            f"{key}: got {len(seeds)} numbers for the {len(sizes)} sizes {sizes}; give one number, or one for each size"
        )
    return tuple(dict(sorted(zip(sizes, seeds, strict=True))).values())  # a size that is given twice gets the most


def _sizes(config: StudyConfig, facts: Facts) -> list[int]:
    """In the config's order."""
    most = facts.max_samples
    usual = [n for n in (most // 16, most // 4) if n >= 5 * MIN_SAMPLES] + [most] if most else _DEFAULT_SIZES
    wanted = config.sizes or usual
    if most is None and "all" in wanted:
        raise InputError("sizes: `all` means all training rows of a file; give this task numbers")
    sizes = [most or 0 if n == "all" else n for n in wanted]
    if most is not None and max(sizes) > most:
        raise InputError(
            f"sizes: {max(sizes)} is more than the {most} training rows that testing and validation leave; "
            "write `all` for all of them"
        )
    if max(sizes) * facts.seq_len * facts.d_token > _MAX_NUMBERS:
        limit = _MAX_NUMBERS // (facts.seq_len * facts.d_token)
        raise InputError(f"sizes: {max(sizes)} is over the limit for this l and d; give at most {limit}")
    return sizes
