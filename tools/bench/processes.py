"""Isolates the benchmark, and measures a command together with every process that it starts. Linux only."""

import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

LIBC = ctypes.CDLL(None)
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    """Seconds, and MiB. `plugins` is the part of `cpu` that was spent outside the engine's own process."""

    wall: float
    cpu: float
    plugins: float
    memory: float
    timed_out: bool


def isolate() -> None:
    """Runs this program again with mounts and a network of its own, since cloud plugins dial public hosts by default."""
    if not os.environ.pop("BENCH_ISOLATED", None):
        script = 'ip link set lo up && BENCH_ISOLATED=1 exec "$@"'
        unshare = ["unshare", "--map-root-user", "--net", "--mount"]
        os.execvp("unshare", [*unshare, "sh", "-c", script, "-", sys.executable, "-u", *sys.argv])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # An ignored SIGINT would be inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Orphaned plugins come to us.
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return found


def descendants(pid: int) -> list[int]:
    return [found for child in children(pid) for found in (child, *descendants(child))]


def end_orphans(spared: Iterable[int] = ()) -> None:
    while orphans := set(children(os.getpid())).difference(spared):
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def tree_memory(pid: int) -> float:
    pages = 0
    for member in (pid, *descendants(pid)):
        with suppress(OSError):
            pages += int(Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def own_cpu(pid: int) -> float:
    """By the process's CPU clock. /proc counts in ticks of 10 ms, which is longer than many commands take."""
    clock = ctypes.c_int()
    LIBC.clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def reaped_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str], folder: Path, env: dict[str, str], timeout: float) -> tuple[Cost, int, str]:
    """Gives the cost, the exit status and the output. Whatever outlives the command is ended and counted."""
    servers = children(os.getpid())
    with tempfile.TemporaryFile() as log:
        cpu, memory, timed_out, start = reaped_cpu(), 0.0, False, time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        exited = os.pidfd_open(process.pid)
        try:
            while not timed_out:
                elapsed = time.perf_counter() - start
                if select.select([exited], [], [], min(0.1, 0.002 + elapsed / 5))[0]:
                    break
                memory, timed_out = max(memory, tree_memory(process.pid)), elapsed > timeout
            wall = time.perf_counter() - start
            own = own_cpu(process.pid)
        finally:
            os.close(exited)
            process.kill()
            process.wait()
            end_orphans(servers)
        cpu = reaped_cpu() - cpu
        log.seek(0)
        cost = Cost(wall, cpu, max(0, cpu - own), memory, timed_out)
        return cost, process.returncode, log.read().decode(errors="replace")
