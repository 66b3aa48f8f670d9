"""Fast, exact loss functions: value and derivatives in one fused pass."""

import importlib
import sys
from typing import TYPE_CHECKING

from fusedloss._runtime import __version__ as __version__
from fusedloss._runtime import get_num_threads as get_num_threads
from fusedloss._runtime import info as info
from fusedloss._runtime import set_num_threads as set_num_threads

# isort: split
from fusedloss._loss.base import Loss as Loss
from fusedloss.losses import CATALOGUE as _CATALOGUE

# All but the losses is imported on first use, which keeps `import fusedloss` quick.
_MODULES = ("criteria", "evaluation", "linear", "metrics", "penalties", "plot", "reference")
_MEMBERS = {
    "_names": ("get_loss",),
    "evaluation": ("BiasVariance", "Comparison", "Report", "bias_variance", "compare", "evaluate"),
    "linear": ("ConvergenceWarning", "Fit", "LinearObjective", "Path"),
    "penalties": ("L1", "L2", "ElasticNet", "Penalty"),
}

if TYPE_CHECKING:
    from fusedloss import criteria as criteria
    from fusedloss import metrics as metrics
    from fusedloss import plot as plot
    from fusedloss import reference as reference
    from fusedloss._names import get_loss as get_loss
    from fusedloss.evaluation import *
    from fusedloss.linear import *
    from fusedloss.losses import *
    from fusedloss.penalties import *
else:
    globals().update(_CATALOGUE)
    __all__ = ["Loss", "__version__", "get_num_threads", "info", "set_num_threads", *_CATALOGUE]
    __all__ += ["criteria", "metrics", "reference", *sum(_MEMBERS.values(), ())]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"fusedloss.{name}")
        for module, members in _MEMBERS.items():
            if name in members:
                globals()[name] = getattr(importlib.import_module(f"fusedloss.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'fusedloss' has no attribute {name!r}")


# Pickles of version 1 look for the classes Loss and Penalty in these modules.
for _module in ("", ".base", ".penalties"):
    sys.modules[f"{__name__}._definitions{_module}"] = sys.modules[__name__]
