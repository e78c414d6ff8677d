"""Pickles of release 0.1.0 name this class. `SparseEncoder` drops what they hold in it."""

from collections import namedtuple

Program = namedtuple("Program", "instructions operands readout")
