"""What Linux says about this process. Elsewhere the files are absent, which means no limit."""

import math
import re
from collections.abc import Iterator


def _read(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _unescaped(path: str) -> str:
    return (
        re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path) if "\\" in path else path
    )


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def _cpu_folders(proc: str) -> Iterator[str]:
    """Those of this process's control group and of its ancestors, wherever they are mounted."""
    groups = {}
    for line in _read(f"{proc}/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = _names(group)
    for line in _read(f"{proc}/mountinfo").split("\n"):
        place, _, system = (part.split(" ") for part in line.partition(" - "))
        if system[0] not in groups or (
            system[0] == "cgroup" and "cpu" not in system[-1].split(",")
        ):
            continue
        own, mounted = groups[system[0]], _names(_unescaped(place[3]))
        # A container may know its group by a path outside the mount, whose root is then its own.
        below = own[len(mounted) :] if own[: len(mounted)] == mounted and ".." not in own else []
        for depth in range(len(below) + 1):
            yield "/".join([_unescaped(place[4]), *below[:depth]])


def cpu_quota(proc: str = "/proc/self") -> int | None:
    """The CPUs that this process's control group and its ancestors allow, rounded up."""
    quotas = []
    for folder in _cpu_folders(proc):
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"  # one of version 2, two of 1
        fields = " ".join(_read(f"{folder}/{name}") for name in names).split()
        if len(fields) == 2 and fields[0].isdigit():
            quotas.append(math.ceil(int(fields[0]) / int(fields[1])))
    return min(quotas, default=None)


def _inherited_openmp() -> bool:
    """Whether this is a forked child in which libgomp may wait for its parent's threads.

    Wheels rename the copy that they carry, and two wheels may then share one.
    """
    forked_without_exec = 0x40  # PF_FORKNOEXEC
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    is_forked = len(fields) > 6 and bool(int(fields[6]) & forked_without_exec)
    return is_forked and "/libgomp" in _read("/proc/self/maps")


# Asked on import, before the extension loads libgomp itself.
INHERITED_OPENMP = _inherited_openmp()
