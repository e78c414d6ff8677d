"""A shortlist of new terms, found by cheap approximations. `_ranking` then ranks it exactly.

As in MARS, most are a parent times one more factor. A parent is a site and a product there: 1, a variable, a term of
that stage, or a term less one factor.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import TypeVar

import numpy as np

from pipeline.learners._grow import _scan, _screening
from pipeline.learners._grow._budget import SizeBudget
from pipeline.learners._grow._candidates import Candidate, Forms, Site, columns_of, inner_sites
from pipeline.learners._grow._fit import FLAT, Fit
from pipeline.splines import FALL, LINE, RISE, STEP, Factor, Product, Stage, depth_of, factors_of, summed

T = TypeVar("T")

_LONGEST_PRODUCT = 5
_PARENTS = 48
_INNER_SITES = 10
_VARIABLES = 12
_PAIRS = 3
_SCANNED = 32
_LINES = 2
_GATED = 12
_OF_FORMS = 8
_REFINEMENTS = 12
_VARIANTS = 20
_FAVOUR = np.array([1.8, 1.0, 1.0, 0.8, 1.0])  # by shape: about the inverse of its penalty


class Proposals:
    """Draws one round's candidates for a fit. `forms` collects the linear forms that they read."""

    def __init__(self, fit: Fit, budget: SizeBudget, rng: random.Random, powers: Sequence[int]) -> None:
        self.fit, self.model, self.budget, self.rng = fit, fit.model, budget, rng
        self.forms: dict[int, Stage] = {}
        self._powers = powers
        self._has_steps = budget.n_knots > 0 and 1 in powers  # a step is spelled out in plain hinges
        self._depths = budget.depths(fit.model)

    def shortlist(self, sites: list[Site], thorough: bool) -> list[Candidate]:
        """Candidates for these stages, and for new stages if the budget allows one."""
        model, openings = self.model, []
        if model.n_terms and self.budget.allows_stage(model):
            openings = [Site(model.last, ()), *self._some(inner_sites(model), _INNER_SITES)]
        if not (sites or openings) or not self.fit.sample.varying:
            return []
        parents = [Candidate(site, ()) for site in sites + openings]
        screened = self._extensible(self._screened(self.rng.choice(sites), thorough)) if sites else []
        others = self._extensible([parent for site in sites for parent in self._parents(site)])
        parents += screened + self._some(others, max(_PARENTS - len(parents) - len(screened), _PARENTS // 2))
        parents = list(dict.fromkeys(parents))

        candidates = self._scanned(parents, self._variables(parents), _SCANNED)
        candidates += self._some([c for site in sites for c in self._refinements(site)], _REFINEMENTS)
        candidates += self._some([c for site in sites for c in self._variants(site)], _VARIANTS)
        if openings:
            candidates += self._outer_terms()
        if openings and sites and self._draw_forms():
            short = self._some([parent for parent in others if len(parent.product) == 1], _GATED)
            candidates += self._scanned(parents[: len(sites)] + short, list(self.forms), _OF_FORMS)
        if max(self._powers) > 1:
            candidates = [raised for power in self._powers for raised in self._raised(candidates, power)]
        if 1 not in self._powers:  # each variable once, or polynomials would gain most at first and keep the knots out
            candidates = [c for c in candidates if len({factor.variable for factor in c.product}) == len(c.product)]
        return [candidate for candidate in dict.fromkeys(candidates) if self._is_possible(candidate)]

    def _is_possible(self, candidate: Candidate) -> bool:
        site, product = candidate
        return site.is_new or (product not in self.model.stages[site.stage] and self._has_room(candidate, 0))

    def _extensible(self, parents: list[Candidate]) -> list[Candidate]:
        return [parent for parent in parents if self._has_room(parent, 1)]

    def _has_room(self, candidate: Candidate, n_further: int) -> bool:
        """Whether its stage could hold it with so many further factors."""
        site, product = candidate
        return (
            len(product) + n_further <= _LONGEST_PRODUCT and depth_of(product) + n_further <= self._depths[site.stage]
        )

    def _raised(self, candidates: list[Candidate], power: int) -> Iterator[Candidate]:
        """With that power for each hinge that is new to its stage. The scan placed the knots for plain ones."""
        present = self.fit.plan.factors
        for site, product in candidates:
            new = [f for f in product if f.shape in (RISE, FALL) and (site.stage, f) not in present]
            yield Candidate(site, tuple([f._replace(power=power) if f in new else f for f in product]))

    def _parents(self, site: Site) -> list[Candidate]:
        stage, hidden = self.model.stages[site.stage], site.hidden(self.model)
        products = [*stage, *((Factor(name),) for name in self.model.stages if name not in hidden)]
        for product in stage:
            products += [_without(product, place) for place in range(len(product))]
            products += [(Factor(factor.variable),) for factor in product]
        return [Candidate(site, product) for product in dict.fromkeys(products) if product]

    def _screened(self, site: Site, thorough: bool) -> list[Candidate]:
        """The parents that interaction screening suggests."""
        weight = columns_of(self.fit.plan, [Candidate(site, ())], {})
        products = _screening.screen_pairs(self.fit, weight, self.rng, thorough)
        if thorough:
            products += _screening.screen_triples(self.fit, weight, self.rng)
        if thorough and len(self.fit.sample.varying) >= 4:
            products += _screening.screen_quadruples(self.fit, weight, self.rng)
        return [Candidate(site, product) for product in products]

    def _variables(self, parents: list[Candidate]) -> list[int]:
        """The variables to scan: all stages, and of many inputs some in use and those that look best with a parent."""
        inputs = self.fit.sample.varying
        if len(inputs) > _VARIABLES:
            gains = _screening.screen_inputs(self.fit, columns_of(self.fit.plan, parents, {}))
            used = self._some(self.fit.structure.inputs, _VARIABLES // 2)
            inputs = list(dict.fromkeys(used + [inputs[best] for best in np.argsort(-gains)]))[:_VARIABLES]
        return inputs + list(self.model.stages)

    def _draw_forms(self) -> Forms:
        """The sum and the difference of some variables that are in use, first of those that interact."""
        products = [product for stage in self.model.stages.values() for product in stage if len(product) > 1]
        pairs = [pair for product in products for pair in combinations(sorted({f.variable for f in product}), 2)]
        pairs = self._some(list(dict.fromkeys(pairs)), _PAIRS)
        pairs += self._some(list(combinations(sorted(self.fit.structure.inputs), 2)), _PAIRS + 1 - len(pairs))
        spreads = self.fit.spreads
        for first, second in dict.fromkeys(pairs):
            for sign in (1, -1):
                form = [((Factor(first),), 1 / spreads[first]), ((Factor(second),), sign / spreads[second])]
                self.forms[self.model.new_name + 1 + len(self.forms)] = summed(form)
        return self.forms

    def _scanned(self, parents: list[Candidate], variables: list[int], most: int) -> list[Candidate]:
        scan = _scan.Scan(self.fit, parents, variables, self.forms, self.rng.uniform(0.1, 0.9))
        gains = scan.gains * _FAVOUR
        if not self._has_steps:
            gains[:, :, STEP] = 0
        if self.forms:  # a line of one is just two terms
            gains[:, :, LINE] = 0
        # A plain line's penalty is so low that it may be kept with a gain far below what chance gives to others.
        candidates = [
            Candidate(site, (Factor(variables[best]),))
            for (site, product), lines in zip(parents, gains[:, :, LINE], strict=True)
            if not product and not site.is_new
            for best in np.argsort(-lines)[:_LINES].tolist()
            if lines[best] > 0
        ]
        most += len(candidates)
        taken: Counter = Counter()
        order = np.argsort(-gains, axis=None)[: min(4 * most, np.count_nonzero(gains > 0))]
        for parent, variable, shape in np.transpose(np.unravel_index(order, gains.shape)).tolist():
            if len(candidates) < most and taken[parent] < 8 and taken[parent, variable] < 3:
                taken[parent] += 1
                taken[parent, variable] += 1
                site, product = parents[parent]
                candidates.append(Candidate(site, _extended(product, scan.factor(parent, variable, shape, self.rng))))
        return candidates

    def _refinements(self, site: Site) -> Iterator[Candidate]:
        """A new knot in each gap between those that a product already has in a variable.

        The scan misses these: they lie almost in the model's span, so their raw correlation is near zero.
        """
        families: dict[tuple[Product, int], list[float]] = defaultdict(list)
        for product in self.model.stages[site.stage]:
            for place, factor in enumerate(product):
                if factor.shape:
                    families[_without(product, place), factor.variable].append(factor.knot)
        values = {variable: self.fit.first.variables.of(variable) for _, variable in families}
        ranges = {variable: (float(row.min()), float(row.max())) for variable, row in values.items()}
        for (base, variable), knots in families.items():
            low, high = ranges[variable]
            for left, right in pairwise([low, *sorted(knot for knot in knots if low < knot < high), high]):
                knot = left + (right - left) * self.rng.uniform(0.25, 0.75)
                yield Candidate(site, (*base, Factor(variable, RISE if 2 * knot > low + high else FALL, knot)))

    def _variants(self, site: Site) -> Iterator[Candidate]:
        """Terms that need no new knot: the stage's own with a factor left out, straightened or borrowed."""
        stage = self.model.stages[site.stage]
        factors = factors_of(stage)
        for product in self._some([product for product in stage if product], _VARIANTS):
            variants = [_extended(product, self.rng.choice(factors))]
            for place, factor in enumerate(product):
                rest, line = _without(product, place), Factor(factor.variable)
                variants += [rest, (line,), _extended(rest, line), _extended(product, line)]
                variants.append(_extended(rest, self.rng.choice([f for f in factors if f.variable == line.variable])))
            yield from (Candidate(site, variant) for variant in variants if variant and variant not in stage)

    def _outer_terms(self) -> list[Candidate]:
        line, spread = Factor(self.model.last), self.fit.spreads[self.model.last]
        products: list[Product] = [(line, line)]
        if self.budget.n_knots and spread > FLAT:
            products.append(
                (Factor(line.variable, STEP, float(self.fit.first.variables.stages[-1].mean()), 2 / spread),)
            )
        return [Candidate(Site(line.variable, ()), product) for product in products]

    def _some(self, items: Sequence[T], most: int) -> list[T]:
        return list(items) if len(items) <= most else self.rng.sample(items, most)


def _without(product: Product, place: int) -> Product:
    return product[:place] + product[place + 1 :]


def _extended(product: Product, factor: Factor) -> Product:
    """A line costs least as the first factor."""
    if factor.shape == LINE and len(product) == 1 and product[0].shape != LINE:
        return (factor, *product)
    return (*product, factor)
