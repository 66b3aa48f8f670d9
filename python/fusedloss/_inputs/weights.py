"""The one rule for weights: finite and >= 0, shaped like a leading part of what they weigh."""

from fusedloss._inputs import Array, Shape, scans
from fusedloss._inputs.arrays import Input, as_input, plain
from fusedloss._inputs.domains import NON_NEGATIVE
from fusedloss._inputs.errors import Search, mean_of_nothing


def read_weights(given: object, shape: Shape) -> Input | None:
    """Their values are left to a kernel, or to `check_weights`. A number weighs all alike."""
    if given is None:
        return None
    weight = as_input("sample_weight", given)
    own = weight.values.shape
    if own == shape[: len(own)]:
        return weight
    if own == (*shape[:1], 1) and shape:
        return weight.as_column()
    raise ValueError(
        f"{weight.name} has shape {own}, "
        f"which is not a leading part of the shape of the samples, {shape}"
    )


def row_weights(given: object, rows: int) -> Input | None:
    """One for each row."""
    weight = read_weights(given, (rows,))
    return weight if weight is None or weight.shape else weight.spread((rows,))


def check_weights(weight: Input | None) -> None:
    if weight is not None:
        Search().check(weight, NON_NEGATIVE)


def largest_weight(weight: Input) -> float:
    """Of weights that must be valid, and not all 0."""
    lowest, highest = scans.ends_of(weight.values)
    if weight.mask is not None or not (lowest >= 0 and highest <= NON_NEGATIVE.highest):
        check_weights(weight)
    if not highest > 0:
        raise mean_of_nothing("no row has a weight above zero: each has a sample_weight of 0")
    return highest


def checked_weights(given: object, rows: int) -> tuple[Array | None, float]:
    """Valid weights of rows as plain float64, and the largest of them."""
    if (weight := row_weights(given, rows)) is None:
        return None, 1.0
    return plain(weight.floats()), largest_weight(weight)
