"""What Linux says about this process. Elsewhere the files are absent, which means no limit."""

import math
from pathlib import Path


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def cpu_quota(root: Path = Path("/")) -> int | None:
    """The CPUs that this process's control group and its ancestors allow, rounded up."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        # A container often sees its own group as the mount's root, which the last parent covers.
        relative = Path(group.lstrip("/"))
        for directory in (relative, *relative.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / directory
            fields = " ".join(_read(folder / name) for name in names).split()
            if len(fields) == 2 and fields[0].isdigit():
                quotas.append(math.ceil(int(fields[0]) / int(fields[1])))
    return min(quotas, default=None)


def _inherited_openmp() -> bool:
    """Whether this is a forked child in which libgomp may wait for its parent's threads.

    Wheels rename the copy that they carry, and two wheels may then share one.
    """
    forked_without_exec = 0x40  # PF_FORKNOEXEC
    fields = _read(Path("/proc/self/stat")).rpartition(")")[2].split()
    is_forked = len(fields) > 6 and bool(int(fields[6]) & forked_without_exec)
    return is_forked and "/libgomp" in _read(Path("/proc/self/maps"))


# Asked on import, before the extension loads libgomp itself.
INHERITED_OPENMP = _inherited_openmp()
