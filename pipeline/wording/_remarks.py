"""What a reader of the tables has to know."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pipeline.analysis import Outcome, Summary
from pipeline.core import SYMBOLS, Mode
from pipeline.study import NEAR_OPTIMAL, Study
from pipeline.trial import ERROR_RATES, Phase, TrialResult
from pipeline.wording._phrases import ERRORS, EXCESSES, Verbatim, at, goals, listed, percent, seeds

_WIDENED = "so a slope's interval is at least as wide as the scatter about its line implies, which takes three sizes"


def remarks(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[str]:
    yield from _on_the_table(study, summary)
    yield from _on_the_profiles(study, summary)
    yield from _on_the_search(study, summary, results)
    yield from _on_what_is_missing(study, summary, results)


def _on_the_table(study: Study, summary: Summary) -> Iterator[str]:
    config, facts, counted_by_h = study.config, study.facts, f"{summary.h_counts}s"
    if len(summary.versions) > 1 and "0.1.0" in summary.versions:
        counts = " and ".join(f"{count} by {version}" for version, count in summary.versions.items())
        yield (
            f"This study mixes releases of hardmax: of its trials, {counts}. Their learners give other models for the "
            "same sizes, so a difference may be the release's. trials.csv has each trial's under `version`."
        )
    if study.constraint and (facts.bayes_risk is None or study.constraint != config.task.constraint):
        yield f"The theorem's setting assumes (p, K) = {study.constraint}; the config's theorem key changes that."
    if config.learner.has_sizes:
        kind = "caps" if study.mode is Mode.use_up else "upper limits, which a fit need not reach"
        yield f"The five sizes are {kind}; {counted_by_h} and nnz are what the fits used of h and L_n."
        if summary.h_counts == "term":
            yield (
                "Here h counts spline terms, as in the proof, and not attention heads. Where a fit is an encoder, "
                "trials.csv has its real heads under heads_needed."
            )
    if config.search.open_sizes:
        yield (
            "The open-size fit chooses its own sizes, as hardmax fit does; its row shows the largest that it chose. "
            "Open sizes may win although they are outside the space; search.open_sizes: false leaves them out."
        )
    if any(row.best_is_open and row.penalty for row in summary.sizes):
        yield "The penalty is a multiple of the learner's usual penalty on complexity. A lower one admits more terms."
    if config.embedding or config.learner.is_pretrained:
        yield "The nonzeros are those that were trained. A pretrained model's frozen weights are not among them."
    if facts.merged_levels:
        yield Verbatim(f"On the {facts.n_outside_test:,} rows outside the test part, {facts.merged_levels}.")
    if facts.n_encoders > 1 and config.learner.has_sizes:
        yield (
            f"Each of the {facts.n_encoders} classes has an encoder, trained against the rest. L_n and the other sizes "
            f"limit each encoder; {counted_by_h} and nnz are the largest among them, and total is the sum of their "
            "nonzeros."
        )
        if study.constraint:
            yield "Theorem 1 is about two classes. Here each class's encoder is given its setting."
    most = max(map(study.n_seeds, study.sample_sizes))
    fresh = "from one fresh seed" if most == 1 else f"means over {seeds(study)} fresh seeds"
    samples = f"{facts.n_test:,} test samples" if facts.n_test else "test samples"
    yield f"Errors are {fresh}, on {samples} that chose nothing."
    if (config.rival_seeds or most) < most and (config.baselines or study.constraint):
        yield f"The theorem's setting and any baselines have the first {config.rival_seeds} of those seeds."
    if summary.worst_case:
        yield (
            "Only a baseline's worst member, or the theorem's, is chosen on the seeds that are reported. "
            "That overstates their excess risks a little."
        )
    if _has_one_seed(study):
        which = "no intervals" if facts.bayes_risk is not None else "no intervals but those from the test rows"
        yield f"One seed shows no spread, so there are {which}."
    if facts.independent_test_rows:
        yield "Groups are kept whole, so a seed with large validation groups may have fewer than n training rows."
    if facts.bayes_risk is not None:
        yield _on_the_bayes_risk(facts.bayes_risk, summary)
        yield f"An oracle selects: settings are chosen by {goals(study.objective)}, computed from the true posterior."
    elif study.objective.goals != (study.usual_measure,):
        yield f"Settings are chosen by {goals(study.objective)} on validation rows."
    if study.objective.second:
        yield on_the_front(study)


def as_good(study: Study) -> str:
    """When a setting is as good as the one with the least score."""
    if study.facts.bayes_risk is not None:
        return f"if its {EXCESSES[study.objective.measure]} is within {NEAR_OPTIMAL} times the least"
    shown = "shown to be " * bool(study.config.search.folds)
    return f"if its {ERRORS[study.objective.measure]} is {shown}within 1% of the least"


def on_the_front(study: Study) -> str:
    """The rule by which one of two objectives' Pareto front wins."""
    second = ERRORS.get(study.objective.goals[-1], "number of nonzeros")
    return (
        f"The winner is on the Pareto front. A setting there qualifies {as_good(study)}, and of those the one with "
        f"the lowest {second} wins."
    )


def on_the_walk(study: Study) -> str:
    """Which sizes the first profile varies."""
    return {
        "h": "h is profiled with L_n and d_ff at their largest",
        "d_ff": "d_ff is profiled with the winner's h, and with L_n at its largest",
        "both": "h and d_ff = 2h + 2 are profiled together, with L_n at its largest",
    }[study.profiling.along]


def _has_one_seed(study: Study) -> bool:
    return 1 in map(study.n_seeds, study.sample_sizes)


def _on_the_bayes_risk(bayes_risk: float, summary: Summary) -> str:
    """A task's function may change with the seed or with n, and a row may hold other functions than the task's mean."""
    rows = (one for row in summary.sizes for one in (row.best, row.theorem) if one and one.trials)
    if not all(one.has_bayes_risk(bayes_risk) for one in rows):
        return "Excess is the risk above the Bayes risk, which differs between the task's functions. So compare by it."
    return f"The Bayes risk is {percent(bayes_risk)}; excess is the risk above it."


def _on_the_profiles(study: Study, summary: Summary) -> Iterator[str]:
    if not any(map(study.is_profiled, study.sample_sizes)):
        if len(summary.sizes) > 1 and not _has_one_seed(study):
            sizes = " The slopes of h and L_n have no interval." * study.config.learner.has_sizes
            yield f"Without profiles, no resample repeats the search's luck, {_WIDENED}.{sizes}"
        return
    if summary.worst_case:
        members = "; ".join(f"{M} at n = {n:,}" for n, M in summary.worst_case.n_bumps.items())
        yield from [f"Each best setting is tested on its worst member, whose number of bumps M is {members}."] * bool(
            members
        )
        return
    if study.objective.measure in ERROR_RATES:
        yield (
            "The profiles follow the excess risk. The proof balances h on the L2 error, and the h that is best for "
            "the risk may grow at another rate; search.objective: root_l2 tests the proof's balance."
        )
    winners = [row.winner for row in summary.sizes if row.winner and row.profiles]
    if winners and study.profiling.reselect:
        yield f"{on_the_walk(study)}, so a best setting may leave a cap idle."
    elif winners:
        yield (
            f"The best setting is the search's winner. No resample repeats the search's luck, {_WIDENED}. "
            "profile.reselect: true refits the profiles' best in its place."
        )
    for symbol in ("I", "N"):
        if len({winner[symbol] for winner in winners}) > 1:
            values = ", ".join(str(winner[symbol]) for winner in winners)
            yield (
                f"The winners' {symbol} differs between sizes ({values}). The profile of h is conditional on it, "
                f"so the slope of h mixes the two; fix space.{symbol} to separate them."
            )


def _on_what_is_missing(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[str]:
    if _is_short(study, summary):
        yield "Some rows rest on fewer trials than planned, because trials failed or have not run yet."
    for phase, what in (
        ("theorem", "Theorem 1's setting"),
        ("search", "A search trial"),
        ("profile", "A profile's point"),
        ("open", "The open-size fit"),
    ):
        skipped = {row.n_samples: one for row in summary.sizes for one in row.skipped if one.phase == phase}
        if skipped:
            first = min(skipped)
            where = f"At n = {first:,}," if len(skipped) > 1 else "There,"
            yield f"{what} was skipped as too costly for {at(skipped)}. {where} {skipped[first].reason}."
    if (model := summary.winning_model) and study.config.final_fit and not model.is_final_fit:
        skip = next((one for one in summary.sizes[-1].skipped if one.phase == "final"), None)
        fate = f"was skipped, as {skip.reason}" if skip else "has failed or has not run yet"
        yield f"The final fit, on all rows outside the test part, {fate}. So the winning model is one of the refits."
    if failed := [result for result in results if result.status == "failed"]:
        yield Verbatim(f"{len(failed)} of {len(results)} trials failed. The first: {failed[0].note}")
    if noted := [result for result in results if result.status == "complete" and result.note]:
        yield Verbatim(f"{len(noted)} of {len(results)} trials carry a note. The first: {noted[0].note}")


def _is_short(study: Study, summary: Summary) -> bool:
    for row in summary.sizes:
        is_skipped = any(one.phase == "theorem" for one in row.skipped)
        outcomes: list[tuple[Phase, Outcome | None]] = [("refit", row.best), ("open", row.open)]
        outcomes += [("baseline", one) for one in [None if is_skipped else row.theorem, *row.baselines.values()]]
        if not row.best or row.search_trials < study.n_search_trials(row.n_samples):
            return True
        if any(one and len(one.trials) < study.n_seeds(row.n_samples, phase) for phase, one in outcomes):
            return True
    return False


def _on_the_search(study: Study, summary: Summary, results: Sequence[TrialResult]) -> Iterator[str]:
    largest = study.sample_sizes[-1]
    space, n_trials = study.space_at(largest), study.config.search.trials or 0
    if study.constraint and len(space.axes().get("learning_rate", ())) > 1:
        yield "The theorem names no learning rate, so its setting is trained at the winner's."
    if study.config.search.sampler == "grid" and n_trials < space.n_points:
        yield f"search.trials allows {n_trials} of the grid's {space.n_points:,} points, drawn at random."
    for symbol in space.axes():
        if at_edge := [row.n_samples for row in summary.sizes if symbol in row.edges]:
            yield f"The search for {symbol} reaches the edge of the space for {at(at_edge)}: widen space.{symbol}."
    if outside := {row.n_samples: row.theorem_outside for row in summary.sizes if row.theorem_outside}:
        where = {symbol: tuple(n for n, symbols in outside.items() if symbol in symbols) for symbol in SYMBOLS}
        parts = (
            f"in {listed(symbol for symbol in SYMBOLS if where[symbol] == sizes)} for "
            + ("every n" if len(sizes) == len(summary.sizes) > 1 else at(sizes))
            for sizes in sorted(dict.fromkeys(filter(None, where.values())), key=len, reverse=True)
        )
        yield f"Theorem 1's setting lies outside the searched range: {', and '.join(parts)}."
    if unmoved := _unmoved(study, results):
        yield (
            f"For {at(unmoved)} no trial beat the search's starting points, so the winners there lean on the "
            "theorem or on the smaller n. search.warm_start: false searches without them."
        )
    if stopped := sum(row.stopped_trials for row in summary.sizes):
        searched = sum(row.search_trials for row in summary.sizes)
        yield f"{stopped} of {searched} search trials were stopped early and could not win, though one might have."


def _unmoved(study: Study, results: Sequence[TrialResult]) -> list[int]:
    """The sample sizes whose winner is a start, in a space that the search did not use up."""
    winners = [study.winner(results, n) for n in study.sample_sizes]
    return [
        winner.n_samples
        for smaller, winner in pairwise([None, *winners])
        if winner and winner.setting in study.starts(winner.n_samples, smaller)
        if sum(not one.open_sizes for one in study.searched(results, winner.n_samples))
        < study.space_at(winner.n_samples).n_points
    ]
