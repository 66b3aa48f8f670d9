"""Notices a spreadsheet's closing row of totals, which would otherwise be scored as a sample."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from fusedloss._inputs import Array


class TotalsRow:
    def __init__(self, columns: int) -> None:
        self._rows = 0
        # Of each column: its last value, and the sum and the largest size of the others.
        self._last, self._sum, self._largest = np.zeros((3, columns))

    def add(self, columns: list[Array]) -> None:
        self._rows += len(columns[0])
        for k, column in enumerate(columns if len(columns[0]) else []):
            above = np.append(self._last[k], column[:-1])
            with np.errstate(all="ignore"):
                self._sum[k] += above.sum(where=above == above)
            self._largest[k] = np.fmax.reduce(np.abs(above, out=above), initial=self._largest[k])
            self._last[k] = column[-1]

    def is_last(self, cells_of_last_row: Callable[[], Sequence[str | None]]) -> bool:
        """Small numbers add up by chance, as 1, 2 and 3 do, so those need a label as well."""
        last, largest = self._last, self._largest
        with np.errstate(all="ignore"):
            adds_up = np.abs(last - self._sum) < 1e-6 * np.abs(last) + 1e-12 * largest + 1e-300
        if self._rows < 3 or not adds_up.all():
            return False
        if self._rows > 6 and (np.abs(last) > 2 * largest).any():
            return True
        return any(
            re.match(r"\W*(grand )?(total|sum)", cell or "", re.I) for cell in cells_of_last_row()
        )
