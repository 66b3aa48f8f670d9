"""Threads, forks, instruction sets and other libraries in the same process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
import torch

import fusedloss as fl
from accuracy import assert_same_bits
from fusedloss._native import host
from loss_table import each_class
from processes import needs_linux, run_python

needs_openmp = pytest.mark.skipif(not fl.info()["openmp"], reason="built without OpenMP")


@each_class
def test_the_thread_count_does_not_change_the_bits(isa, row, set_threads):
    y, z = row.draw(150_001, np.float32)
    weight, results = np.random.default_rng(0).random(len(y)), []
    for threads in (1, 2, 3):
        set_threads(threads)
        results.append(row.build().value_grad_hess(y, z, sample_weight=weight))
        assert_same_bits(results[-1], results[0])


def test_a_sum_that_depends_on_its_order(isa, set_threads):
    z = np.ones(1_000_001)
    z[0] = 2**53
    totals = set()
    for threads in (1, 2, 3, 7):
        set_threads(threads)
        totals.add(fl.AbsoluteError()(0 * z, z, reduction="sum"))
    assert len(totals) == 1
    assert abs(totals.pop() - (2**53 + 10**6)) <= 4


def test_many_python_threads():
    inputs = np.random.default_rng(0).normal(size=(8, 2, 120_001))
    loss = fl.LogCosh()
    expected = [loss.value_and_grad(*pair) for pair in inputs]
    with ThreadPoolExecutor(8) as pool:
        for i, got in enumerate(
            pool.map(lambda i: loss.value_and_grad(*inputs[i % 8]), range(160))
        ):
            assert_same_bits(got, expected[i % 8])


def test_other_python_threads_run_during_a_call(set_threads):
    set_threads(1)
    y, out = np.broadcast_to(1.0, 20_000_000), np.zeros(20_000_000, np.float32)
    worker = threading.Thread(target=lambda: fl.Focal(1.5).value_and_grad(y, y, out=out))
    worker.start()
    saw_half_done = False
    while worker.is_alive():
        saw_half_done |= out[0] != 0 and out[-1] == 0
        time.sleep(0)
    assert saw_half_done


@needs_openmp
def test_setting_threads(set_threads):
    before = torch.get_num_threads()
    set_threads(3)
    assert fl.get_num_threads() == fl.info()["num_threads"] == 3
    assert ThreadPoolExecutor(1).submit(fl.get_num_threads).result() == 3
    assert torch.get_num_threads() == before
    for bad, kind in [(0, ValueError), (10**9, ValueError), (1.5, TypeError), (True, TypeError)]:
        with pytest.raises(kind, match="n must be"):
            set_threads(bad)


@pytest.mark.parametrize("requested", [None, 2])
def test_threadpoolctl(requested, set_threads):
    if requested:
        set_threads(requested)
    before = fl.get_num_threads()
    with threadpoolctl.threadpool_limits(1):
        assert fl.get_num_threads() == 1
    assert fl.get_num_threads() == before


@needs_openmp
@pytest.mark.parametrize("variables", [{}, {"OMP_NUM_THREADS": "1"}, {"OMP_NUM_THREADS": "3"}])
def test_threadpoolctl_in_every_state(variables):
    """A limit that equals OpenMP's own changes nothing there."""
    program = """
        import fusedloss as fl
        from threadpoolctl import threadpool_limits
        first, seen = fl.get_num_threads(), []
        with threadpool_limits(1):
            fl.set_num_threads(first + 2)
            seen.append(fl.get_num_threads() == 1)
        seen.append(fl.get_num_threads() == first + 2)
        for limit in 1, first, first + 1, first + 5:
            with threadpool_limits(limit, "openmp"):
                with threadpool_limits(1):
                    seen.append(fl.get_num_threads() == 1)
                seen.append(fl.get_num_threads() == min(limit, first + 2))
        with threadpool_limits(1, "blas"):
            seen.append(fl.get_num_threads() == first + 2)
        fl.set_num_threads(first + 3)
        print(all(seen) and fl.get_num_threads() == first + 3 or seen)
    """
    assert run_python(program, **variables) == "True"


@needs_linux
@needs_openmp
@pytest.mark.parametrize("form", ["dense", "csr"])
def test_a_long_gradient_uses_every_thread_for_the_same_bits(form):
    program = f"""
        import os, numpy as np, scipy.sparse, fusedloss as fl
        rng, columns = np.random.default_rng(0), 400_000
        if "{form}" == "dense":
            X = np.broadcast_to(rng.random(columns), (512, columns))
        else:
            places = rng.integers(columns, size=4_000_000), np.arange(0, 4_000_001, 40)
            X = scipy.sparse.csr_array((rng.random(4_000_000), *places), (100_000, columns))
        y, w = rng.random(X.shape[0]), rng.normal(size=columns + 1)
        fl.set_num_threads(1)
        objective, before = fl.LinearObjective(X, y, "mse"), set(os.listdir("/proc/self/task"))
        first = objective.value_and_grad(w)[1]
        slopes = 2 * (X @ w[:-1] + w[-1] - y) / len(y)
        print(np.allclose(first[:-1], slopes @ X, rtol=1e-10, atol=1e-14), end=" ")
        for threads in 3, 4:
            fl.set_num_threads(threads)
            print((objective.value_and_grad(w)[1] == first).all(), end=" ")
        for _ in range(5):
            objective.value_and_grad(w)
        tasks = set(os.listdir("/proc/self/task")) - before
        times = [int(open(f"/proc/self/task/{{x}}/schedstat").read().split()[0]) for x in tasks]
        print(sum(time > max(times) / 4 for time in times))
    """
    settings = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    *agreements, helpers = run_python(program, **settings).split()
    assert agreements == ["True"] * 3
    # Only the dense call is long enough to keep its threads on a busy machine.
    assert form == "csr" or int(helpers) > 1


@needs_linux
@needs_openmp
@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_sets_the_threads_that_really_run(threads):
    program = """
        import os, numpy as np, fusedloss as fl
        before = len(os.listdir("/proc/self/task"))
        fl.LogCosh()(np.ones(10**6), np.ones(10**6))
        print(fl.get_num_threads(), 1 + len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(program, OMP_NUM_THREADS=str(threads)) == f"{threads} {threads}"


@needs_linux
def test_affinity_set_after_import():
    program = """
        import os, fusedloss as fl
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(fl.get_num_threads())
    """
    assert run_python(program) == "1"


def test_a_quota_caps_the_default():
    program = "import fusedloss as fl; fl._core.set_cpu_quota(1); print(fl.get_num_threads())"
    assert run_python(program) == "1"


UNIFIED = "30 23 0:26 {} {{}}/a\\040mount rw,nosuid shared:4 - cgroup2 cgroup2 rw"
SPLIT = (
    "31 23 0:27 / {{0}}/sets rw - cgroup cgroup rw,cpuset\n"
    "32 23 0:28 {} {{0}}/a\\040mount rw - cgroup cgroup rw,cpu,cpuacct"
)
QUOTA, PERIOD = "cpu.cfs_quota_us", "cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("membership", "mounts", "files", "cpus"),
    [
        ("0::/", UNIFIED.format("/"), {"cpu.max": "200000 100000"}, 2),
        ("0::/", UNIFIED.format("/"), {"cpu.max": "max 100000"}, None),
        ("0::/a/b", UNIFIED.format("/"), {"a/cpu.max": "15 10", "a/b/cpu.max": "80 10"}, 2),
        ("0::/pods/a/b", UNIFIED.format("/pods"), {"a/cpu.max": "3 1", "pods/cpu.max": "1 1"}, 3),
        ("0::/outside", UNIFIED.format("/own"), {"cpu.max": "50000 100000"}, 1),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/j",
            SPLIT.format("/"),
            {f"j/{QUOTA}": "3", f"j/{PERIOD}": "1"},
            3,
        ),
        ("2:cpu,cpuacct:/box", SPLIT.format("/box"), {QUOTA: "4", PERIOD: "1"}, 4),
        ("2:cpu:/", SPLIT.format("/"), {QUOTA: "-1", PERIOD: "100000"}, None),
        ("0::/", "", {"cpu.max": "1 1"}, None),
        ("", UNIFIED.format("/"), {}, None),
    ],
)
def test_reading_a_quota(tmp_path, membership, mounts, files, cpus):
    texts = {"cgroup": membership, "mountinfo": mounts.format(tmp_path) + "\n"}
    for name, text in (texts | {f"a mount/{x}": text + "\n" for x, text in files.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host.cpu_quota(str(tmp_path)) == cpus


@needs_linux
@pytest.mark.parametrize("in_parent", ["total()", "import torch; torch.ones(10**7).exp().sum()"])
def test_a_forked_child_returns(in_parent):
    program = f"""
        import os, signal, numpy as np
        def total():
            import fusedloss as fl
            return fl.SquaredError()(np.zeros(10**6), np.ones(10**6), reduction="sum")
        {in_parent}
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if total() == 10**6 else 1)
        print(os.wait()[1], total())
    """
    assert run_python(program, OMP_NUM_THREADS="2") == "0 1000000.0"


@pytest.mark.parametrize(
    "modules", ["fusedloss, torch, sklearn.cluster", "sklearn.cluster, torch, fusedloss"]
)
def test_beside_torch_and_scikit_learn(modules):
    program = f"""
        import {modules}, numpy as np
        z = np.ones(10**6)
        for _ in range(2):
            torch.from_numpy(z).exp().sum()
            sklearn.cluster.KMeans(2, n_init=1).fit(np.arange(2000.0)[:, None])
            print(fusedloss.SquaredError()(0 * z, z), end=" ")
    """
    assert run_python(program) == "1.0 1.0"


def test_another_library_flushing_subnormals(isa):
    y, z = np.float32([0, 0]), np.float32([1e-40, -1e-40])
    torch.set_flush_denormal(True)
    try:
        grad = fl.AbsoluteError().value_and_grad(y, z, reduction="sum")[1]
    finally:
        torch.set_flush_denormal(False)
    assert grad.tolist() == [1, -1]
    fl.Logistic()(y, z)
    assert z[0] / 2 > 0  # and our own flushing ends with the call


@pytest.mark.parametrize("name", fl.info()["available_isas"])
def test_forcing_an_instruction_set(name):
    assert (
        run_python("import fusedloss; print(fusedloss.info()['isa'])", FUSEDLOSS_ISA=name) == name
    )


def test_forcing_a_missing_instruction_set():
    assert "FUSEDLOSS_ISA is 'mmx', but this CPU and build offer" in run_python(
        "import fusedloss", FUSEDLOSS_ISA="mmx"
    )


def test_numpy_is_the_only_dependency():
    program = """
        import sys, numpy
        before = set(sys.modules)
        import fusedloss.cli
        from fusedloss import *
        packages = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(packages - sys.stdlib_module_names - {"numpy"})
    """
    assert run_python(program) == "{'fusedloss'}"


def test_all_but_the_losses_is_imported_on_first_use():
    program = """
        import sys, fusedloss as fl
        parts = "criteria", "evaluation", "linear", "metrics", "reference"
        print([x for x in parts if f"fusedloss.{x}" in sys.modules])
        print(set(fl.__all__) <= set(dir(fl)), hasattr(fl, "nothing"))
        from fusedloss import *
        print(evaluate is fl.evaluation.evaluate, metrics.__name__)
    """
    assert run_python(program).splitlines() == ["[]", "True False", "True fusedloss.metrics"]
