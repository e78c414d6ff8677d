"""Terms that might join a model, and the places where they would go."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.splines import (
    Columns,
    Composition,
    Factor,
    Plan,
    Product,
    Stage,
    factors_of,
    with_inner_stage,
    with_outer_stage,
)

Forms = Mapping[int, Stage]
"""Linear forms of unit spread that a candidate may read, by name. One that is read becomes a stage."""


class Site(NamedTuple):
    """Where a term would go: an existing stage, or a new one if `opens` is given.

    A new stage feeds the factors of `stage` that `opens` lists. If it lists none, the new stage follows the last.
    """

    stage: int
    opens: tuple[Factor, ...] | None = None

    @property
    def is_new(self) -> bool:
        return self.opens is not None

    @property
    def is_outer(self) -> bool:
        return self.opens == ()

    def name(self, model: Composition) -> int:
        return model.new_name if self.is_new else self.stage

    def hidden(self, model: Composition) -> list[int]:
        """The stages that come too late to be read from here."""
        names = list(model.stages)
        return [] if self.is_outer else names[names.index(self.stage) :]

    def weight(self, plan: Plan) -> list[int]:
        """The output's derivative by a value added here, as `Columns` takes it."""
        if not self.opens:
            return [plan.terms[self.stage, ()]]
        return [len(plan.parameters) + plan.factors[self.stage, factor] for factor in self.opens]


class Candidate(NamedTuple):
    """A term that is not in the model yet."""

    site: Site
    product: Product


def inner_sites(model: Composition) -> list[Site]:
    """The places where a new inner stage could be opened.

    For each stage and variable these are all its factors together, and each alone unless it is a plain linear term.
    """
    sites = []
    for name, stage in model.stages.items():
        groups: dict[int, list[Factor]] = defaultdict(list)
        for factor in factors_of(stage):
            groups[factor.variable].append(factor)
        in_products = {factor for product in stage if len(product) > 1 for factor in product}
        for group in groups.values():
            if len(group) > 1:
                sites.append(Site(name, tuple(group)))
            sites += [Site(name, (factor,)) for factor in group if factor.shape or factor in in_products]
    return sites


def opened(model: Composition, candidate: Candidate, centre: float) -> Composition:
    """The model with a new stage that has the candidate at coefficient 0. An outer stage subtracts `centre`."""
    site, product = candidate
    if site.is_outer:
        product = tuple(
            f._replace(knot=f.knot - centre) if f.shape and f.variable == site.stage else f for f in product
        )
        return with_outer_stage(model, centre).with_term(model.new_name, product, 0.0)
    assert site.opens
    return with_inner_stage(model, site.stage, site.opens).with_term(model.new_name, product, 0.0)


def added(model: Composition, name: int, product: Product, coefficient: float, forms: Forms) -> Composition:
    """The model with a term added to the stage `name`, and with a stage for each of `forms` that the term reads."""
    for variable in {factor.variable for factor in product} & forms.keys() - model.stages.keys():
        # As early as it can be computed, for a term of an earlier stage may read it next.
        names, read = list(model.stages), {factor.variable for factor in factors_of(forms[variable])}
        first_free = max((place + 1 for place, other in enumerate(names) if other in read), default=0)
        model = model.with_stage_before(names[first_free], variable, forms[variable])
    return model.with_term(name, product, coefficient)


def columns_of(plan: Plan, candidates: Sequence[Candidate], forms: Forms) -> Columns:
    """What each candidate would add to the output."""
    sites: dict[Site, int] = {}
    terms = [(sites.setdefault(site, len(sites)), product) for site, product in candidates]
    return Columns(plan, [site.weight(plan) for site in sites], terms, forms)
