import pytest
from hypothesis import HealthCheck, settings

import fusedloss as fl
from fusedloss import _core

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ISAS = fl.info()["available_isas"]


def pytest_addoption(parser):
    parser.addoption("--fuzz-cases", type=int, default=150, help="for each test in test_fuzz.py")


def using(isa):
    before = _core.current_isa()
    _core.select_isa(isa)
    yield isa
    _core.select_isa(before)


@pytest.fixture(params=ISAS)
def isa(request):
    yield from using(request.param)


@pytest.fixture(params=[*ISAS, "reference"])
def lib(request):
    """The namespace of losses: the kernels on each instruction set, then the reference."""
    if request.param == "reference":
        yield fl.reference
    else:
        for _ in using(request.param):
            yield fl


@pytest.fixture
def set_threads():
    yield fl.set_num_threads
    _core.request_threads(0)
