"""What a run is called, and its parameters, tags and findings. docs/mlflow.md lists them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pipeline.core import OPEN_SIZES, SYMBOLS, USED_UP
from pipeline.study import Study
from pipeline.tracking._markdown import DESCRIPTION, as_code, paragraphs, verbatim
from pipeline.trial import TrialResult, TrialSpec, data_seed, learner_seed

Findings = Mapping[str, Any]
"""The contents of summary.json."""

Curves = Mapping[str, Mapping[int, float]]
"""Values by name and sample size."""

RISK = "misclassification_risk"
CURVES = ("best_", "theorem_", "open_")
"""How the names of the curves over n begin."""

_VERDICTS = ("verdict", "verdict_code", "verdict_with_logs", "verdict_with_logs_code")
_ENDINGS = {"estimate": ""} | {field: f"/{field}" for field in ("low", "high", "theory", "theory_with_logs")}


def trial_name(spec: TrialSpec) -> str:
    seed = "" if spec.seed is None else f" seed={spec.seed}"
    member = f" M={spec.n_bumps}" if spec.n_bumps else ""
    return f"{spec.phase} n={spec.n_samples} {spec.baseline or spec.setting}{member}{seed}"


def task_parameters(study: Study) -> dict[str, Any]:
    """p and K are those of the prescription. Of several pairs, the first p goes with the first K, and so on.

    Real data has none: those that its theorem's setting assumes are no fact of the task.
    """
    parameters: dict[str, Any] = (
        {"l": study.facts.seq_len, "d": study.facts.d_token} if study.config.learner.has_sizes else {}
    )
    if embedding := study.config.embedding:
        parameters |= {"embedding": embedding.model, "states": embedding.states}
    if study.facts.bayes_risk is not None and (constraint := study.compared_with):
        parameters["p"] = " ".join(f"{p:g}" for p, _ in constraint.pairs)
        parameters["K"] = " ".join(str(K) for _, K in constraint.pairs)
    return parameters


def trial_parameters(study: Study, spec: TrialSpec) -> dict[str, Any]:
    """A search trial that is averaged over several data sets lists a function and seeds for each."""
    config = study.config
    replicates = range(config.search.repeats) if spec.seed is None else [spec.seed]

    def of_each(value: Callable[[int], Any]) -> str:
        return " ".join(str(value(replicate)) for replicate in replicates)

    parameters = {
        "n_samples": spec.n_samples,
        **({} if spec.baseline else spec.setting.by_symbol()),  # a baseline's record has placeholders for sizes
        "seed": spec.seed,
        "baseline": spec.baseline,
        "function_id": of_each(lambda replicate: config.task.function_id(spec.n_samples, replicate)),
        "data_seed": of_each(lambda replicate: data_seed(config.seed, spec, replicate)),
    }
    if study.takes_worst_case:  # each number of bumps has functions of its own
        parameters |= {"M": spec.n_bumps, "function_id": None}
    if spec.variant:
        parameters["variant"] = str(spec.variant)
    if not spec.baseline and config.learner.is_random:
        parameters["init_seed"] = of_each(lambda replicate: learner_seed(config.seed, spec, replicate))
    if spec.sizes == OPEN_SIZES:
        parameters["open_sizes"] = True
    elif not spec.baseline:
        parameters |= config.learner.shapes(spec.setting, study.facts.seq_len, study.facts.d_token)
    return parameters


def chosen_sizes(result: TrialResult) -> dict[str, int]:
    """What a trial with open sizes adds to its parameters when it is complete."""
    return result.recorded_sizes.by_symbol() if result.open_sizes and result.status == "complete" else {}


def size_parameters(study: Study, n_samples: int) -> dict[str, Any]:
    """The sampler is seeded anew for each trial, from this and the trial's number."""
    return {"n_samples": n_samples, "sampler_seed": f"{study.config.seed}/sampler/{n_samples}"}


def result_tags(study: Study, result: TrialResult, log: str) -> dict[str, str]:
    """The description holds the note, and then the end of the log, which for a failed trial is its traceback."""
    tags = {"status": result.status, "evaluated_on": result.evaluated_on, "device": result.device}
    if result.node:
        tags["node"] = result.node
    tags |= cap_tags(study, [result])
    if _has_sizes(study, result) and result.phase == "search":
        axes, sizes = study.space_at(result.n_samples).axes(), result.sizes.by_symbol()
        ends = {symbol: (axes[symbol][0], axes[symbol][-1]) for symbol in SYMBOLS if axes[symbol][1:]}
        tags["edge"] = _listed(symbol for symbol in ends if sizes[symbol] in ends[symbol])
    description = paragraphs(verbatim(result.note), as_code(log))
    return tags | ({DESCRIPTION: description} if description else {})


def cap_tags(study: Study, results: Sequence[TrialResult]) -> dict[str, str]:
    """The sizes that any of these trials has used up."""
    if not (fits := [result for result in results if _has_sizes(study, result) and result.nnz is not None]):
        return {}
    used = {"h": max((fit.h_used or 0) / fit.h for fit in fits), "L_n": max((fit.nnz or 0) / fit.L_n for fit in fits)}
    return {"cap_binding": _listed(symbol for symbol, share in used.items() if share >= USED_UP)}


def study_metrics(findings: Findings) -> dict[str, float | None]:
    """None where the trials give no such figure. Real data has no exponent to compare with, and gets no slopes."""
    fits = {f"slope/{name}": slope for name, slope in findings["slopes"].items()}
    fits |= {f"slope/{rival}_root_l2": slope for rival, slope in findings["rival_slopes"].items()}
    if findings["bayes_risk"] is None:
        fits = {name: {} for name in fits}
    if curve := findings["learning_curve"]:
        fits |= {f"learning_curve/{name}": curve[name] for name in ("floor", "exponent")}
    figures = {name + ending: fit.get(field) for name, fit in fits.items() for field, ending in _ENDINGS.items()}
    return figures | {"bayes_risk": findings["bayes_risk"]}


def study_tags(findings: Findings) -> dict[str, str]:
    slopes = findings["slopes"]
    verdicts = {f"{field}/{name}": slopes[name][field] for name in slopes for field in _VERDICTS}
    return verdicts | {"selected_on": findings["selected_on"]}


def size_tags(findings: Findings) -> dict[int, dict[str, str]]:
    return {row["n_samples"]: {"edge": _listed(row["edges"])} for row in findings["sizes"]}


def _has_sizes(study: Study, result: TrialResult) -> bool:
    return study.config.learner.has_sizes and not (result.baseline or result.open_sizes)


def _listed(symbols: Iterable[str]) -> str:
    return " ".join(symbols) or "none"
