"""A shortlist of new terms, cheap to make. `_offer` ranks it exactly.

Most are a carrier times one more factor. A carrier is a site and a product there: 1, a variable, a term of
that stage, or a term less one factor.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import TypeVar

import numpy as np

from pipeline.learners._grow import _hints, _scan
from pipeline.learners._grow._candidates import Candidate, Forms, Site, columns, inner_sites
from pipeline.learners._grow._fit import FLAT, Fit
from pipeline.learners._grow._room import Room
from pipeline.splines import FALL, LINE, RISE, STEP, Factor, Product, Stage, factors_of, summed

T = TypeVar("T")

_CARRIERS = 48
_INNER_SITES = 10
_VARIABLES = 12
_PAIRS = 3
_SCANNED = 32
_LINES = 2
_GATED = 12
_OF_FORMS = 8
_REFINEMENTS = 12
_VARIANTS = 20
_FAVOUR = np.array([1.8, 1.0, 1.0, 0.8, 1.0])  # by shape: about the inverse of its price


class Proposals:
    def __init__(self, fit: Fit, room: Room, rng: random.Random) -> None:
        self.fit, self.model, self.room, self.rng = fit, fit.model, room, rng
        self.forms: dict[int, Stage] = {}
        self._depths = room.depths(fit.model)

    def shortlist(self, sites: list[Site], thorough: bool) -> list[Candidate]:
        """For these stages, and for new ones if there is room."""
        model, openings = self.model, []
        if model.n_terms and self.room.takes_stage(model):
            openings = [Site(model.last, ()), *self._some(inner_sites(model), _INNER_SITES)]
        if not (sites or openings) or not self.fit.sample.varying:
            return []
        carriers = [Candidate(site, ()) for site in sites + openings]
        hinted = self._extensible(self._hinted(self.rng.choice(sites), thorough)) if sites else []
        others = self._extensible([carrier for site in sites for carrier in self._carriers(site)])
        carriers += hinted + self._some(others, max(_CARRIERS - len(carriers) - len(hinted), _CARRIERS // 2))
        carriers = list(dict.fromkeys(carriers))

        candidates = self._scanned(carriers, self._variables(carriers), _SCANNED)
        candidates += self._some([c for site in sites for c in self._refinements(site)], _REFINEMENTS)
        candidates += self._some([c for site in sites for c in self._variants(site)], _VARIANTS)
        if openings:
            candidates += self._outer_terms()
        if openings and sites and self._draw_forms():
            short = self._some([carrier for carrier in others if len(carrier.product) == 1], _GATED)
            candidates += self._scanned(carriers[: len(sites)] + short, list(self.forms), _OF_FORMS)
        return [candidate for candidate in dict.fromkeys(candidates) if self._is_possible(candidate)]

    def _is_possible(self, candidate: Candidate) -> bool:
        site, product = candidate
        return site.is_new or (
            product not in self.model.stages[site.stage] and len(product) <= self._depths[site.stage]
        )

    def _extensible(self, carriers: list[Candidate]) -> list[Candidate]:
        return [carrier for carrier in carriers if len(carrier.product) < self._depths[carrier.site.stage]]

    def _carriers(self, site: Site) -> list[Candidate]:
        stage, hidden = self.model.stages[site.stage], site.hidden(self.model)
        products = [*stage, *((Factor(name),) for name in self.model.stages if name not in hidden)]
        for product in stage:
            products += [_without(product, place) for place in range(len(product))]
            products += [(Factor(factor.variable),) for factor in product]
        return [Candidate(site, product) for product in dict.fromkeys(products) if product]

    def _hinted(self, site: Site, thorough: bool) -> list[Candidate]:
        signals = [(site.weight(at) * residual).astype(np.float32) for at, residual in self.fit.scanned_parts()]
        products = _hints.of_pairs(self.fit.sample, signals, self.rng, thorough)
        if thorough:
            products += _hints.of_triples(self.fit.sample, signals, self.rng)
        if thorough and len(self.fit.sample.varying) >= 4:
            products += _hints.of_quadruples(self.fit.sample, signals, self.rng)
        return [Candidate(site, product) for product in products]

    def _variables(self, carriers: list[Candidate]) -> list[int]:
        """The stages, and of many inputs some that are in use and those that look best with some carrier."""
        sample, inputs = self.fit.sample, self.fit.sample.varying
        if len(inputs) > _VARIABLES:
            fits, squares = 0.0, 1e-30
            for (at, residual), contrasts in zip(self.fit.scanned_parts(), sample.contrasts, strict=True):
                rows = columns(at, carriers, {})[0]
                squares += np.einsum("ij,ij->i", rows, rows)[:, None]
                rows = np.multiply(rows, residual, out=np.empty(rows.shape, np.float32))
                fits += sample.dots(rows, contrasts.reshape(-1, len(residual)))
            gains = (np.square(fits) / squares).reshape(-1, len(inputs)).max(axis=0)
            used = self._some(self.fit.ledger.inputs, _VARIABLES // 2)
            inputs = list(dict.fromkeys(used + [inputs[best] for best in np.argsort(-gains)]))[:_VARIABLES]
        return inputs + list(self.model.stages)

    def _draw_forms(self) -> Forms:
        """The sum and the difference of some variables that are in use, first of those that interact."""
        products = [product for stage in self.model.stages.values() for product in stage if len(product) > 1]
        pairs = [pair for product in products for pair in combinations(sorted({f.variable for f in product}), 2)]
        pairs = self._some(list(dict.fromkeys(pairs)), _PAIRS)
        pairs += self._some(list(combinations(sorted(self.fit.ledger.inputs), 2)), _PAIRS + 1 - len(pairs))
        spreads = self.fit.spreads
        for first, second in dict.fromkeys(pairs):
            for sign in (1, -1):
                form = [((Factor(first),), 1 / spreads[first]), ((Factor(second),), sign / spreads[second])]
                self.forms[self.model.new_name + 1 + len(self.forms)] = summed(form)
        return self.forms

    def _scanned(self, carriers: list[Candidate], variables: list[int], most: int) -> list[Candidate]:
        scan = _scan.Scan(self.fit, carriers, variables, self.forms, self.rng.uniform(0.1, 0.9))
        gains = scan.gains * _FAVOUR
        if not self.room.n_knots:
            gains[:, :, STEP] = 0
        if self.forms:  # a line of one is just two terms
            gains[:, :, LINE] = 0
        # A plain line is so cheap that it may pay with a gain far below what chance gives to other candidates.
        candidates = [
            Candidate(site, (Factor(variables[best]),))
            for (site, product), lines in zip(carriers, gains[:, :, LINE], strict=True)
            if not product and not site.is_new
            for best in np.argsort(-lines)[:_LINES].tolist()
            if lines[best] > 0
        ]
        most += len(candidates)
        taken: Counter = Counter()
        order = np.argsort(-gains, axis=None)[: min(4 * most, np.count_nonzero(gains > 0))]
        for carrier, variable, shape in np.transpose(np.unravel_index(order, gains.shape)).tolist():
            if len(candidates) < most and taken[carrier] < 8 and taken[carrier, variable] < 3:
                taken[carrier] += 1
                taken[carrier, variable] += 1
                site, product = carriers[carrier]
                candidates.append(Candidate(site, _extended(product, scan.factor(carrier, variable, shape, self.rng))))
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
        if self.room.n_knots and spread > FLAT:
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
