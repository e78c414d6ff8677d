"""`hardmax plan`: what a config would run and cost. Nothing is started or written."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.table import Table

from pipeline.cli import _power
from pipeline.cli._output import stdout, warn
from pipeline.cluster import count_slots
from pipeline.core import InputError
from pipeline.planning import Bottleneck, Pilot, Plan, Power, SizePlan, plan
from pipeline.search import check_sampler
from pipeline.study import Dimension, Range, Study, StudyFolder, idle_gpu, load_suite, prepare
from pipeline.theory import Constraint
from pipeline.wording import on_idling

_SKIPS_SHOWN = 3  # of a search, at each n
_SEVERAL = (
    "Each fit trains {} encoders, one for each class against the rest. Sizes are those of one encoder, and costs "
    "those of all. The theorem is about two classes.\n"
)
_BOUND_BY = {
    Bottleneck.workers: "the number of workers",
    Bottleneck.driver: "the driver, which chooses and records the trials",
    Bottleneck.longest_fit: "the longest fit, which takes {longest}",
    Bottleneck.sequence: "steps that wait for each other: a search, its profiles and the refits",
}
_NOTES = (
    "Logarithms are natural, each size is rounded up, and every unknown constant is taken as 1. Profiles grow as "
    "their results require, so their trials are a guess. Times come from a formula for one CPU core, and can be "
    "several times too low."
)


def print_plan(
    name: str,
    overrides: Sequence[str],
    as_json: bool,
    workers: int | None = None,
    pilot: Path | None = None,
    half_widths: Sequence[str] = (),
) -> None:
    suite, wanted = load_suite(name, overrides), _power.wanted_half_widths(half_widths)
    studies = [prepare(config)[0] for config in suite.configs.values()]
    for study in studies:
        check_sampler(study)
    machines = [(workers, "") if workers else _slots(study) for study in studies]
    folders = [StudyFolder(pilot / member) if pilot else None for member in suite.configs]
    plans = [
        plan(study, slots, Pilot.read(folder, study) if folder else None, wanted)
        for study, (slots, _), folder in zip(studies, machines, folders, strict=True)
    ]
    for study, one in zip(studies, plans, strict=True):
        for warning in _power.warnings(one.power, study.sample_sizes) if one.power else ():
            warn(f"{study.config.name}: {warning}")
        if idle := idle_gpu(study):
            warn(f"{study.config.name}: {on_idling(idle)}")
    if as_json:
        print(json.dumps({"name": suite.name, "studies": [one.model_dump(mode="json") for one in plans]}, indent=2))
        return
    where = f"{workers:,} worker{'s' * (workers > 1)}" if workers else "this machine"
    for study, one, (_, shortfall) in zip(studies, plans, machines, strict=True):
        stdout.print(f"{one.name}: {one.task}\n", style="bold")
        if (n_encoders := study.facts.n_encoders) > 1 and study.config.learner.has_sizes:
            stdout.print(_SEVERAL.format(n_encoders))
        if embedding := study.config.embedding:
            stdout.print(f"Each text is first turned into the {embedding}. The times leave that out.\n")
        _print_theory(study.constraint, one)
        _print_space(study, one)
        _print_work(one)
        _print_forecast(one, where, shortfall)
        _print_power(one.power)
        _print_skipped(one)
    if len(plans) > 1:
        _print_totals(plans, where)
    stdout.print(_NOTES, style="dim")


def _slots(study: Study) -> tuple[int | None, str]:
    """A config may be meant for a larger machine. Then this gives the reason why it does not run here."""
    try:
        return count_slots(study.config.resources), ""
    except InputError as error:
        return None, str(error)


def _print_theory(constraint: Constraint | None, one: Plan) -> None:
    if not constraint:
        stdout.print("The theorem's setting is not run, as `theorem` is false.\n")
        return
    theory = {size.n_samples: size.prescription for size in one.sizes if size.prescription}
    warning = "" if constraint.meets_theorem_2 else " Its proof needs p >= 1."
    _print_table(
        f"Theorem 1 for (p, K) = {constraint}. h grows like n^{one.growth_exponent:.3f}. The rate is "
        f"n^{one.rate_exponent:.3f}, and the bound on the excess risk is (ln n)^3 times that.{warning}",
        ["n", "h", "I", "L_n", "d_ff", "rate", "bound"],
        (
            [n, *(row.theorem_1[symbol] for symbol in ("h", "I", "L_n", "d_ff")), f"{row.rate:.4f}", f"{row.bound:.1f}"]
            for n, row in theory.items()
        ),
    )
    constant = constraint.n_functions
    _print_table(
        "Theorem 2's N, which is run with the sizes above, and the L_n that it needs. Lemmas 9 and 8 bound the VC "
        "dimension and the log covering number of what is run. Remark 1 allows a constant I, the number of functions "
        + (f"composed: here {constant}." if constant else "composed, which is not known here."),
        ["n", "N", "L_n", "VC", "log cover", *([f"N, I={constant}", f"L_n, I={constant}"] if constant else [])],
        (
            [n, row.theorem_2["N"], row.theorem_2["L_n"], f"{row.vc_bound:.1e}", f"{row.log_covering_bound:.1e}"]
            + ([row.remark_1["N"], row.remark_1["L_n"]] if row.remark_1 else [])
            for n, row in theory.items()
        ),
    )


def _print_space(study: Study, one: Plan) -> None:
    if relative := study.config.space.relative:
        rows = ([size.n_samples, *(_values(size.space[symbol]) for symbol in relative)] for size in one.sizes)
        _print_table("The space, where it is relative to Theorem 1.", ["n", *relative], rows)


def _print_work(one: Plan) -> None:
    phases = [phase for phase in one.sizes[0].trials if any(size.trials[phase] for size in one.sizes)]

    def row(size: SizePlan) -> list[int | str]:
        counts = (f"{'~' * (phase == 'profile')}{size.trials[phase]:,}" for phase in phases)
        return [size.n_samples, *counts, _duration(size.seconds), f"{size.gigabytes:,.1f} GB"]

    title = "Trials, the time of their fits on one core, and the memory of the largest."
    _print_table(title, ["n", *phases, "time", "memory"], map(row, one.sizes))
    count = f"{'About ' * ('profile' in phases)}{one.trials:,} trial{'s' * (one.trials != 1)}"
    stdout.print(f"{count}: {_duration(one.core_seconds)} of one core, with the driver's overhead.")


def _print_forecast(one: Plan, where: str, shortfall: str) -> None:
    if not (forecast := one.forecast):
        stdout.print(f"It does not run on this machine ({shortfall}); --workers N plans for another.\n")
        return
    at_once = min(forecast.workers, one.trials)
    cause = _BOUND_BY[forecast.bottleneck].format(longest=_duration(forecast.longest_fit_seconds))
    stdout.print(
        f"On {where}: {_duration(forecast.wall_seconds)} and up to {at_once * one.gigabytes:,.1f} GB, with {at_once:,} "
        f"at a time.\nOnce Ray is up, workers are busy {forecast.busy_share:.0%} of the time.\n"
        f"The time is bound by {cause}.\n"
        f"Workers worth having: about {forecast.workers_worth_having:,}. "
        f"With any number it takes {_duration(forecast.least_wall_seconds)}.\n"
    )


def _print_power(power: Power | None) -> None:
    if not power:
        return
    _print_table(*_power.width_table(power))
    for line, added in _power.advice(power):
        stdout.print(
            f"The slope of {line}" + (f", which adds {_duration(added)} of one core." if added and added > 0 else ".")
        )
    stdout.print()


def _print_skipped(one: Plan) -> None:
    if not any(size.skipped for size in one.sizes):
        return
    stdout.print("Skipped, as too costly. Raise `limits` to run them.")
    for size in one.sizes:
        searched = [skip for skip in size.skipped if skip.phase == "search"]
        for skip in [skip for skip in size.skipped if skip.phase != "search"] + searched[:_SKIPS_SHOWN]:
            stdout.print(f"  {skip.phase} n={size.n_samples} {skip.setting}\n    {skip.reason}")
        if searched:
            share = f"about {size.skipped_share:.0%}" if size.skipped_share >= 0.01 else "under 1%"
            others = f"; --json lists {len(searched):,} settings" if searched[_SKIPS_SHOWN:] else ""
            stdout.print(f"  In all, {share} of the space at n={size.n_samples}{others}.")
    stdout.print()


def _print_totals(plans: Sequence[Plan], where: str) -> None:
    def row(name: str, some: Sequence[Plan]) -> list[int | str]:
        walls = [one.wall_seconds for one in some if one.wall_seconds]
        here = _duration(sum(walls)) if len(walls) == len(some) else "-"
        return [name, sum(one.trials for one in some), _duration(sum(one.core_seconds for one in some)), here]

    rows = [*(row(one.name, [one]) for one in plans), row("all", plans)]
    _print_table("The studies run one after the other.", ["study", "trials", "one core", where], rows)


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(name, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    stdout.print(title, table, "", sep="\n")


def _values(dimension: Dimension) -> str:
    if isinstance(dimension, Range):
        return f"{dimension.low} to {dimension.high}"
    return ", ".join(map(str, dimension)) if isinstance(dimension, tuple) else str(dimension)


def _duration(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, length = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{max(1, round(seconds / length)):,} {unit}"
