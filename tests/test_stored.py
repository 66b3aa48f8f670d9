"""What a release pickled opens whole, and gives what it gave then."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import stored_objects

FILE = Path(__file__).parent / "stored" / "version1.pickle"
STORED = pickle.loads(FILE.read_bytes())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("kind", "data", "seen"), STORED["instances"], ids=[x[0] for x in STORED["instances"]]
)
def test_an_object_gives_what_it_gave(kind, data, seen):
    thing = pickle.loads(data)
    for each in (thing, pickle.loads(pickle.dumps(thing))):
        assert type(each).__name__ == kind
        assert stored_objects.flat(stored_objects.use(each)) == [
            x if isinstance(x, str) else pytest.approx(x, rel=1e-9, abs=1e-13, nan_ok=True)
            for x in seen
        ]


def test_functions_and_classes_are_found():
    today = stored_objects.functions_and_classes()
    for name, data in STORED["names"].items():
        assert pickle.loads(data) is today[name]


@pytest.mark.parametrize("name", ["Loss", "Penalty", "get_loss", "Report"])
def test_a_pickle_can_be_the_first_import(name):
    program = f"import pickle; print(pickle.loads({STORED['names']['fusedloss.' + name]}).__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == name
