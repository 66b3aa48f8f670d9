"""What a raw score stands for: the mean or probability at which it is the loss's best guess."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.domains import NUMBER, POSITIVE, PROBABILITY
from fusedloss._inputs.errors import Search, bad_value

POSITIVE_MEAN = POSITIVE._replace(highest=math.inf, description="> 0")


class Link(NamedTuple):
    formula: tuple[Any, ...]  # of the inverse link, in csrc/formulas/links.hpp
    scores_of: Callable[[Input], Any]  # the link itself
    is_asymptotic: bool  # whether some means take an infinite score


def clipped_chances(source: Input) -> Any:
    """Hosts round probabilities to 0 and 1, so those are clipped."""
    Search().check(source, PROBABILITY)
    return source.floats().clip(2.0**-52, 1 - 2.0**-52)


def _logits(source: Input) -> Any:
    p = clipped_chances(source)
    return np.log(p / (1 - p))


def _logs_of_means(source: Input) -> Any:
    Search().check(source, POSITIVE_MEAN)
    return np.log(source.floats())


def _logs_of_rows(source: Input) -> Any:
    p = clipped_chances(source)
    Search().check_sums(source)
    return np.log(p)


IDENTITY = Link(("Identity",), lambda means: means.values, False)
EXP = Link(("Exp",), _logs_of_means, True)
SIGMOID = Link(("Sigmoid", 1.0), _logits, True)
DOUBLE_SIGMOID = Link(("Sigmoid", 2.0), lambda p: _logits(p) / 2, True)
RAMP = Link(("Ramp",), lambda p: 2 * clipped_chances(p) - 1, False)
SOFTMAX = Link(("Softmax",), _logs_of_rows, True)


def read_scores(link: Link, y_pred: object) -> Input:
    z = as_input("y_pred", y_pred)
    if link is SOFTMAX and z.shape[-1:] in ((), (0,)):
        raise ValueError(f"y_pred has shape {z.shape}, but needs a last axis of classes")
    return z


def check_scores(link: Link, z: Input) -> None:
    Search().check(z, NUMBER)
    if link is SOFTMAX and (is_empty := z.floats().max(axis=-1) == -np.inf).any():
        found = int(is_empty.argmax()) * z.shape[-1], -np.inf
        raise bad_value(z, found, "in a row with a possible class")
