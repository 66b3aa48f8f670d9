"""Every loss in plain NumPy, with the interface of the fused ones. Tests compare the two."""

from typing import TYPE_CHECKING

from fusedloss.losses import CATALOGUE
from fusedloss.reference import criteria as criteria
from fusedloss.reference.linear import LinearObjective as LinearObjective
from fusedloss.reference.multiclass import *
from fusedloss.reference.penalties import *
from fusedloss.reference.pointwise import *

if not TYPE_CHECKING:
    __all__ = ["L1", "L2", "ElasticNet", "LinearObjective", "criteria", *CATALOGUE]
