"""The data of published results. It is not part of the project, so tests skip without it."""

from pathlib import Path

import pandas as pd
import pytest

CASES = Path(__file__).resolve().parents[2] / "shared" / "cases"


def case(name):
    if not (CASES / name).exists():
        pytest.skip(f"{name} is not beside the project")
    return pd.read_csv(CASES / name)
