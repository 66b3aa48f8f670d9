"""The kernels behind the metrics: any formula of the catalogue, on the domain that a metric has."""

from fusedloss._definitions import domains
from fusedloss._definitions.domains import Domain
from fusedloss._fused import Formula, FusedMulticlass, FusedPointwise


class Score(FusedPointwise):
    """Unlike a loss, a metric refuses an infinite prediction."""

    formula: Formula
    targets: Domain
    predictions: Domain

    def __init__(
        self,
        formula: Formula,
        targets: Domain = domains.FINITE,
        predictions: Domain = domains.FINITE,
    ) -> None:
        object.__setattr__(self, "_targets", targets)
        object.__setattr__(self, "_predictions", predictions)
        self._define(formula=formula, targets=targets, predictions=predictions)

    def _formula(self) -> Formula:
        return self.formula


class ProbabilityScore(FusedMulticlass):
    """Returns its value together with the furthest that a row's sum is from 1."""

    _predictions = domains.PROBABILITY
    _reports_sum_gap = True
    formula: tuple[str, float]

    def __init__(self, formula: tuple[str, float]) -> None:
        self._define(formula=formula)

    def _formula(self) -> tuple[str, float]:
        return self.formula
