"""The checked arguments of an evaluation, and the wording of what is wrong with their values."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from fusedloss._inputs.arrays import Input, as_input
from fusedloss._inputs.frames import check_aligned, check_frames, frame_columns
from fusedloss._inputs.weights import row_weights
from fusedloss._loss import faults
from fusedloss._loss.arguments import read_arguments
from fusedloss.evaluation.entries import checked_losses
from fusedloss.evaluation.groups import key_columns

# One model's predictions: an array, or the columns of a frame that has one for each level.
Model = Input | list[Input]


def _in_any_column(flags: Any) -> Any:
    return flags.any(axis=1) if flags.ndim > 1 else flags


def _model_name(label: object) -> str:
    return "y_pred" if label is None else f"y_pred[{label!r}]"


class Request:
    def __init__(
        self,
        y_true: object,
        y_pred: object,
        given_losses: object,
        sample_weight: object,
        missing: str,
        by: object = None,
    ) -> None:
        if not isinstance(missing, str) or missing not in ("raise", "omit"):
            raise ValueError(f"missing must be 'raise' or 'omit', not {missing!r}")
        self.omits = missing == "omit"
        self.losses = checked_losses(given_losses)
        self.y, self.by = as_input("y_true", y_true).as_column(), key_columns(by)
        self._has_classes = any(loss._traits.classes for loss, _ in self.losses)
        self._takes_columns = self.losses[0][0]._traits.has_columns
        self.models = self._models(y_pred)
        self._check_shapes()
        self.rows = self.y.shape[0]
        self.weight = row_weights(sample_weight, self.rows)

        given = dict(y_pred) if isinstance(y_pred, Mapping) else {None: y_pred}
        if self.by or set(map(type, given.values())) != {np.ndarray} or sample_weight is not None:
            self._check_order(y_true, given, sample_weight)
        if self.y.mask is not None:
            self.y = self.y._replace(mask=_in_any_column(self.y.mask))
            if not self.omits:
                self._check_no_target_is_missing()

    def _check_order(self, y_true: object, models: dict[Any, Any], sample_weight: object) -> None:
        named = {"y_true": y_true} | {_model_name(label): given for label, given in models.items()}
        if len(self.y.shape) == 2:
            check_frames(named)
        keys = {f"by[{name!r}]": column for name, column in self.by}
        check_aligned({**named, "sample_weight": sample_weight, **keys})

    def _models(self, y_pred: Any) -> dict[Any, Model]:
        named = None if self._takes_columns else frame_columns(y_pred)
        named = list(y_pred.items()) if isinstance(y_pred, Mapping) else named
        if named is None:
            label = getattr(y_pred, "name", None)
            label = label if isinstance(label, str) and label else "model"
            return {label: self._model("y_pred", y_pred)}
        if not named:
            raise ValueError("y_pred holds no models")
        models = {label: self._model(f"y_pred[{label!r}]", given) for label, given in named}
        if len(models) < len(named):
            raise ValueError(
                f"y_pred has columns of the same name: {[label for label, _ in named]}"
            )
        return models

    def _model(self, name: str, given: Any) -> Model:
        if not self._takes_columns:
            return as_input(name, given).as_column()
        if isinstance(given, list) and given and isinstance(given[0], Input):
            return given
        if self._has_classes or (columns := frame_columns(given)) is None:
            return as_input(name, given)
        return [as_input(f"{name}[{label!r}]", column) for label, column in columns]

    def _check_shapes(self) -> None:
        y = self.y
        if len(y.shape) != 1 and not (self._has_classes and len(y.shape) == 2):
            raise ValueError(
                f"y_true must have one target for each row, but has shape {y.shape}; "
                "flatten several outputs, and name them with `by`"
            )
        for model in self.models.values():
            if isinstance(model, list):
                for loss, _ in self.losses:
                    if len(model) != len(loss._traits.levels):
                        raise ValueError(
                            f"{loss!r} needs a column for each of its levels, "
                            f"but got {len(model)} columns"
                        )
                for column in model:
                    self._check_column(column)
            elif not self._takes_columns:
                self._check_column(model)
            elif len(model.shape) != 2:
                raise ValueError(
                    f"{model.name} has shape {model.shape}, "
                    f"but {self.losses[0][0]!r} needs rows and columns"
                )
            else:
                for loss, _ in self.losses:
                    read_arguments(loss, 0, y, model, None, "mean", None)

    def _check_column(self, column: Input) -> None:
        if column.values.shape != self.y.values.shape:
            hint = "; give several models as a mapping or a data frame" * (len(column.shape) > 1)
            raise ValueError(
                f"y_true has shape {self.y.shape} but {column.name} has shape {column.shape}{hint}"
            )

    def _missing_rows(self) -> Any:
        is_nan = _in_any_column(np.isnan(self.y._replace(mask=None).floats()))
        return is_nan if self.y.mask is None else is_nan | self.y.mask

    def _check_no_target_is_missing(self) -> None:
        is_missing = self._missing_rows()
        if self.weight is not None:
            is_missing &= self.weight.floats() != 0
        if is_missing.any():
            row = int(is_missing.argmax())
            is_masked = self.y.mask is not None and self.y.mask[row]
            raise ValueError(
                f"{self.y.place(row, self.y.shape[:1])} is missing "
                f"({'masked' if is_masked else 'NaN'}); "
                'missing="omit" leaves such rows out'
            )

    def explain(self) -> NoReturn:
        """Raise for the first bad value, once the kernel has met one."""
        y, weight = self.y._replace(mask=None), self.weight
        if self.omits:
            is_missing = self._missing_rows()
            weight = weight or Input("sample_weight", np.ones(self.rows))
            mask = None if weight.mask is None else weight.mask & ~is_missing
            weight = weight._replace(values=np.where(is_missing, 0, weight.floats()), mask=mask)
        else:
            self._check_no_target_is_missing()
        for model in self.models.values():
            for loss, entries in self.losses:
                pairs = (
                    zip((x.loss for x in entries), model, strict=True)
                    if isinstance(model, list)
                    else [(loss, model)]
                )
                for part, z in pairs:
                    faults.check_call(
                        part._traits, read_arguments(part, 0, y, z, weight, "mean", None)
                    )
        raise ValueError("a sample_weight times its class_weight is beyond the range of float64")
