"""Which levels of a categorical column get an indicator. The others are merged: all indicators are 0 for them."""

from collections.abc import Iterator

import numpy as np

from pipeline.files import Cells, Layout

MOST_LEVELS = 32  # that each column keeps whatever the limits below, and all that a sequence's keeps
MOST_INDICATORS = 1500  # of levels, in all columns
MOST_NUMBERS = 10**8  # rows times inputs, of eight bytes each

_COLUMNS_NAMED = 5

Levels = dict[int, tuple[str, ...]]


def kept_levels(cells: Cells, layout: Layout, n_rows: int) -> Levels:
    """Each column's commonest, and then those seen twice or more, the commonest first, as far as the limits allow.

    `n_rows` is the number of rows that have to fit into memory.
    """
    counts = {cell: _counts(cells, layout, cell) for cell in layout.levels}
    kept, others = {}, []
    for cell, own in counts.items():
        ranked = np.argsort(-own, kind="stable")[: min(np.count_nonzero(own), MOST_LEVELS + MOST_INDICATORS)].tolist()
        kept[cell] = ranked[:MOST_LEVELS]
        others += [(-own[code], cell, code) for code in ranked[MOST_LEVELS:] if own[code] > 1]
    room = _room(layout, n_rows) - sum(map(len, kept.values()))
    for _, cell, code in sorted(others)[: max(room, 0)]:
        kept[cell].append(code)
    return {cell: tuple(layout.levels[cell][code] for code in sorted(codes)) for cell, codes in kept.items()}


def on_merged_levels(cells: Cells, layout: Layout, kept: Levels, n_rows: int) -> str:
    """What a user should be told of the levels in these cells that are not kept, if anything."""
    merged = sorted(_merged(cells, layout, kept), reverse=True)
    if not merged:
        return ""
    parts = [text for _, _, text in merged[:_COLUMNS_NAMED]]
    parts += [f"some in {len(merged) - _COLUMNS_NAMED:,} more"] * (len(merged) > _COLUMNS_NAMED)
    if not layout.is_table:
        rule = f"a sequence's column keeps its {MOST_LEVELS} commonest"
    elif max(largest for _, largest, _ in merged) == 1:
        rule = "each of them occurs only once"
    else:
        room = _room(layout, n_rows)
        memory = f", which is what memory allows for {n_rows:,} rows" * (room < MOST_INDICATORS)
        rule = f"each column keeps its {MOST_LEVELS} commonest, and more only up to {room:,} in all{memory}"
    return f"the encoder treats rare categories as one: {', '.join(parts)}; {rule}"


def _merged(cells: Cells, layout: Layout, kept: Levels) -> Iterator[tuple[float, int, str]]:
    """For each column that has any: their share, the count of the commonest, and both in words."""
    for cell, names in layout.levels.items():
        counts, own = _counts(cells, layout, cell), set(kept[cell])
        left = counts[[name not in own for name in names]]
        if share := left.sum() / cells[..., cell].size:
            percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
            text = (
                f"{np.count_nonzero(left):,} of the {np.count_nonzero(counts):,} in column {layout.cell_name(cell)!r} "
                f"({percent} of the {'rows' if layout.is_table else 'tokens'})"
            )
            yield share, left.max(), text


def _room(layout: Layout, n_rows: int) -> int:
    """For the levels of all columns."""
    n_numbers = layout.n_cells - len(layout.levels)
    return int(np.clip(MOST_NUMBERS // max(n_rows, 1) - n_numbers, 0, MOST_INDICATORS)) if layout.is_table else 0


def _counts(cells: Cells, layout: Layout, cell: int) -> np.ndarray:
    codes = cells[..., cell]
    return np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(layout.levels[cell]))
