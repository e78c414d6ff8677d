"""Other ways to write the same function: with a stage more, so that it has room to grow, or with none to spare."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline.splines._model import (
    FALL,
    LINE,
    RISE,
    STEP,
    Composition,
    Factor,
    Product,
    Stage,
    factors_of,
    rewritten,
    summed,
)


def with_outer_stage(model: Composition, centre: float) -> Composition:
    """As centre + g, where g is the present last stage less `centre`."""
    inner = model.with_term(model.last, (), -centre)
    return inner.with_stage(model.new_name, {(): centre, (Factor(model.last),): 1.0})


def with_inner_stage(model: Composition, reader: int, factors: Collection[Factor]) -> Composition:
    """With these factors of one variable reading a new stage, which starts as that variable."""
    (variable,) = {factor.variable for factor in factors}
    name = model.new_name
    stage = rewritten(model.stages[reader], {factor: factor.reading(name) for factor in factors})
    return model.with_stage(reader, stage).with_stage_before(reader, name, {(): 0.0, (Factor(variable),): 1.0})


def with_link_as_stage(model: Composition) -> Composition:
    """With the final logistic as an ordinary stage, whose floor and ceiling are coefficients."""
    if not model.logistic:
        return model
    return replace(model.with_stage(model.new_name, {(): 0.0, (Factor(model.last, STEP),): 1.0}), logistic=False)


def averaged(members: Sequence[tuple[float, Composition]]) -> Composition:
    """The weighted sum of these functions."""
    first = members[0][1]
    stages: dict[int, Stage] = {}
    total: dict[Product, float] = {(): 0.0}
    for weight, member in members:
        names = {name: first.n_inputs + len(stages) + place for place, name in enumerate(member.stages)}
        for name, stage in member.stages.items():
            stages[names[name]] = rewritten(
                stage, {f: f.reading(names.get(f.variable, f.variable)) for f in factors_of(stage)}
            )
        total[Factor(names[member.last], STEP if member.logistic else LINE),] = weight
    return tidied(Composition(first.seq_len, first.d_token, stages | {first.n_inputs + len(stages): total}))


def tidied(model: Composition) -> Composition:
    """Without the stages that nothing reads, that are only added to another, or that only rescale a variable."""
    for name in reversed(list(model.stages)[:-1]):
        uses = [
            (reader, product)
            for reader, stage in model.stages.items()
            for product in stage
            if any(factor.variable == name for factor in product)
        ]
        stage = model.stages[name]
        if len(uses) == 1 and uses[0][1] == (Factor(name),):
            reader, product = uses[0]
            scale, rest = model.stages[reader][product], model.without_term(*uses[0]).stages[reader]
            model = model.with_stage(reader, summed([*rest.items(), *((p, scale * c) for p, c in stage.items())]))
        elif uses and _only_rescales(stage) and all(Factor(name) not in product for _, product in uses):
            for reader in {reader for reader, _ in uses}:
                model = model.with_stage(reader, _read_through(model.stages[reader], name, stage))
        elif uses:
            continue
        model = replace(model, stages={other: kept for other, kept in model.stages.items() if other != name})
    return model


def _only_rescales(stage: Stage) -> bool:
    terms = [product for product in stage if product]
    return len(terms) == 1 and len(terms[0]) == 1 and terms[0][0].shape == LINE and stage[terms[0]] != 0


def _read_through(reader: Stage, name: int, stage: Stage) -> Stage:
    """The reader's knots on `name` = shift + scale * x, as knots on x."""
    ((line,),) = (product for product in stage if product)
    shift, scale = stage[()], stage[line,]

    def term(product: Product, coefficient: float) -> tuple[Product, float]:
        factors = list(product)
        for place, (variable, shape, knot, slope, power) in enumerate(product):
            if variable == name and shape == STEP:
                factors[place] = Factor(line.variable, STEP, (knot - shift) / scale, slope * scale)
            elif variable == name:
                direction = RISE if (shape == RISE) == (scale > 0) else FALL
                factors[place] = Factor(line.variable, direction, (knot - shift) / scale, power=power)
                coefficient *= abs(scale) ** power
        return tuple(factors), coefficient

    return summed(term(*item) for item in reader.items())
