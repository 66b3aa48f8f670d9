"""scikit-learn's private losses, and the check that they have the shape that we know."""

import inspect
from typing import Any

import sklearn

TESTED = "1.9"
_OUTPUTS = {
    "loss": ["loss_out"],
    "gradient": ["gradient_out"],
    "loss_gradient": ["loss_out", "gradient_out"],
    "gradient_hessian": ["gradient_out", "hessian_out"],
}


def _difference(module: Any) -> str:
    for name, outputs in _OUTPUTS.items():
        expected = ["self", "y_true", "raw_prediction", "sample_weight", *outputs, "n_threads"]
        if list(inspect.signature(getattr(module.BaseLoss, name)).parameters) != expected:
            return f"BaseLoss.{name} takes other arguments"
    probe = module.BaseLoss(closs="probe", link=module.IdentityLink())
    return "" if vars(probe).get("closs") == "probe" else "BaseLoss keeps no closs"


def loss_module() -> Any:
    """`sklearn._loss.loss`."""
    try:
        from sklearn._loss import loss

        difference = _difference(loss)
    except (ImportError, AttributeError, TypeError) as error:
        difference = str(error)
    if difference:
        raise RuntimeError(
            f"the private losses of scikit-learn {sklearn.__version__} are not those that "
            f"fusedloss knows from {TESTED}: {difference}"
        )
    return loss
