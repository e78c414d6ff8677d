"""What a program leaves out, and what it promises the kernels."""

import numpy as np
import pytest
from engine_cases import random_case

from pipeline.encoder import Architecture, Block, SparseWeights
from pipeline.engine._adjoint import differentiate
from pipeline.engine._graph import UNIT
from pipeline.engine._lowering import lower
from pipeline.engine._schedule import schedule

BLOCK = Block(seq_len=2, d_token=1)


def program_of(places, n_layers=1):
    architecture = Architecture(BLOCK.seq_len, BLOCK.d_token, n_layers, n_heads=1, d_v=BLOCK.width, d_ff=3)
    weights = SparseWeights.from_entries(architecture, dict.fromkeys(places, 1.0))
    program, coordinates = schedule(lower(weights, BLOCK)), list(weights.coordinates())
    return program, {coordinates[weight - 1] for weight in program.terms[2] if weight != UNIT}


def test_what_is_always_zero_or_never_read_is_dropped():
    live = {("W_1", (0, 0, 0)), ("W_2", (0, BLOCK.a, 0)), ("w", (1, BLOCK.a))}
    unread = {("W_1", (0, 1, 0)), ("W_2", (0, BLOCK.c, 1))}
    of_a_zero_column = {("W_1", (0, 2, BLOCK.c)), ("W_2", (0, BLOCK.a, 2))}
    head_without_a_key = {("W_Q", (0, 0, 0, 0)), ("W_V", (0, 0, 0, 0))}
    assert program_of(live | unread | of_a_zero_column | head_without_a_key)[1] == live


def test_registers_are_reused_so_depth_alone_takes_no_more():
    def chain(depth):
        layers = [(name, (layer, 0, 0)) for layer in range(depth) for name in ("W_1", "W_2")]
        return program_of([*layers, ("w", (0, 0))], depth)[0]

    assert len(chain(100).instructions) > 200
    assert chain(100).n_registers == chain(3).n_registers


@pytest.mark.parametrize("seed", range(20))
def test_the_instructions_of_a_stage_are_independent_and_longest_first(seed):
    dense, x = random_case(seed, density=0.2)
    graph = lower(SparseWeights.from_dense(dense), Block(*x.shape[1:]))
    for program in map(schedule, (graph, differentiate(graph, by_inputs=True))):
        for _, first, stop in program.stages:
            result, base, guide, first_term, end = program.instructions[first:stop].T
            read = {*base, *guide, *program.terms[:2, first_term[0] : end[-1]].flat}
            assert len(set(result) - read) == len(result)
            assert (np.diff(end - first_term) <= 0).all()
