"""Finds the first bad weight, target or prediction of a call, and words its error."""

import math

import numpy as np

from fusedloss._inputs import Array, errors, scans
from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import PROBABILITY, Domain
from fusedloss._inputs.errors import Search, bad_value, describe, of_each_row, outside
from fusedloss._inputs.weights import check_weights
from fusedloss._loss.arguments import Arguments
from fusedloss._loss.traits import SOFT_LABELS, PerRow, Traits

# A kernel may have written over the predictions, so it tells of a bad one that it met: its index,
# its value, and whether these are rather the start and the sum of a bad row.
Prediction = tuple[int, float, bool]


def check_call(traits: Traits, call: Arguments, prediction: Prediction | None = None) -> None:
    search, z, domain = check_targets(traits, call), call.z, traits.family.predictions
    if prediction is None:
        if traits.classes:
            prediction = _first_bad_row(traits.classes, domain, call, search)
        else:
            search.check(z, domain)
    if prediction is None:
        return
    index, value, is_of_row = prediction
    if not is_of_row:
        raise bad_value(z, (index, value), domain.description)
    if value > -math.inf:
        raise errors.bad_sum(z, index // z.shape[-1], value)
    raise _all_masked(z, index // z.shape[-1])


def _all_masked(logits: Input, row: int) -> ValueError:
    place = logits.place(row, logits.shape[:-1])
    return ValueError(f"{place} is all -inf, but at least one class must be possible")


def _first_all_masked(logits: Input, search: Search) -> tuple[int, float] | None:
    if not search.first(logits, np.isneginf):
        return None
    return search.first(of_each_row(logits, lambda z: z.max(axis=-1)), np.isneginf)


def check_targets(traits: Traits, call: Arguments) -> Search:
    """And the weights. Gives a search of the samples that count."""
    check_weights(call.weight)
    search, y, domain = Search.of_weighted(call.weight), call.y, traits.family.targets
    if call.targets.mask is not None:
        search = search.only(Input(y.name, call.targets.mask), lambda is_masked: is_masked == 0)
    if traits.has_target_logits:
        search.check(y, domain)
        if found := _first_all_masked(y, search):
            raise _all_masked(y, found[0])
    elif form := traits.classes:
        if form.ignore_index is not None and not call.has_distributions:
            search = search.only(call.targets, lambda label: label != form.ignore_index)
        _check_classes(form, call, search)
    elif traits.has_labels:
        _check_binary(search, y, domain)
    elif not traits.levels:
        search.check(y, domain)
    elif found := search.first(call.targets.spread(call.loss_shape), outside(domain)):
        raise bad_value(y, (found[0] // len(traits.levels), found[1]), domain.description)
    return search


def mean_of_nothing(traits: Traits, call: Arguments) -> ValueError:
    if math.prod(call.loss_shape) == 0:
        return errors.mean_of_nothing("y_true and y_pred are empty")
    form = traits.classes or PerRow(False)
    causes = {
        "has a sample_weight of 0": call.weight,
        "is masked in y_true": call.y.mask,
        f"has the label ignore_index={form.ignore_index}": form.ignore_index,
        "has a class_weight of 0": form.class_weight,
    }
    possible = [cause for cause, given in causes.items() if given is not None]
    return errors.mean_of_nothing(f"every sample {' or '.join(possible)}")


def _check_binary(search: Search, y: Input, domain: Domain) -> None:
    def is_zero_one(x: Array) -> Array:
        return (x >= 0) & (x <= 1) if domain is SOFT_LABELS else (x == 0) | (x == 1)

    if found := search.first(y, lambda x: ~(is_zero_one(x) | (x == -1))):
        raise bad_value(y, found, domain.description)
    minus = search.first(y, lambda x: x == -1)
    if minus and (other := search.first(y, lambda x: np.abs(x) != 1)):
        earlier, later = sorted([minus, other])
        raise ValueError(
            f"{describe(y, later)} while {describe(y, earlier)}: "
            "code the negative class as 0 or as -1, not both"
        )


def _check_classes(form: PerRow, call: Arguments, search: Search) -> None:
    y, classes = call.y, call.z.shape[-1]
    if not call.has_distributions:
        lowest, highest = scans.ends_of(y.values)
        if y.values.dtype.kind in "biu" and lowest >= 0 and highest < classes:
            return
        if found := search.first(y, lambda x: ~((x >= 0) & (x < classes) & (x == np.floor(x)))):
            raise bad_value(y, found, f"a class index from 0 to {classes - 1}")
    elif not form.needs_one_hot:
        search.check(y, PROBABILITY)
        if form.slack < math.inf:
            search.check_sums(y)
    elif found := search.first(y, lambda x: (x != 0) & (x != 1)):
        raise bad_value(y, found, "0 or 1, in a one-hot row")
    elif found := search.first(of_each_row(y, lambda x: x.sum(axis=-1)), lambda ones: ones != 1):
        row = y.place(found[0], call.loss_shape)
        raise ValueError(f"{row} has {found[1]:.0f} ones, but must be one-hot")


def _first_bad_row(
    form: PerRow, domain: Domain, call: Arguments, search: Search
) -> Prediction | None:
    if form.class_weight is not None:
        counts = np.array(form.class_weight) > 0
        if call.has_distributions:
            search = search.only(of_each_row(call.y, lambda t: t @ counts), lambda mass: mass > 0)
        else:
            search = search.only(call.targets, lambda y: np.isin(y, np.flatnonzero(counts)))
    if found := search.first(call.z, outside(domain)):
        return *found, False
    if domain is PROBABILITY:
        sums = of_each_row(call.z, lambda z: z.sum(axis=-1))
        found = search.first(sums, lambda total: np.abs(total - 1) > form.slack)
    else:
        found = _first_all_masked(call.z, search)
    return found and (found[0] * call.z.shape[-1], found[1], True)
