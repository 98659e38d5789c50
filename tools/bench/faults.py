"""Breaks an engine in the middle of an apply, runs it again as a user would, and counts the damage.

Each round starts from an applied first wave and adds three more; the
fault lands after a seeded number of "Creation complete" lines. Counted for each fault:

  printed     objects the engine reported as created, the first wave included
  lost        of those, the ones `state list` does not know
  twice       objects created again with no record of the first (replacing a tainted one is fine)
  unreadable  rounds in which `state list` failed
  locked      rounds in which the next apply was refused by a stale lock
  orphans     plugin processes still running a second after the engine ended
  stuck       rounds that hung, or in which the next apply did not finish the stack
  missed      rounds in which the fault could not be injected

Exits 0 only if nothing was lost, the state stayed readable, and every kind of fault landed.
"""

import argparse
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from processes import descendants, end_orphans
from setting import Failed, environment, need_rig, plugin_sources, program
from workloads import fill

WAVES, WIDTH, TIMEOUT = 4, 6, 120
COLUMNS = ("rounds", "printed", "lost", "twice", "unreadable", "locked", "orphans", "stuck", "missed")
APPLY = ("apply", "-auto-approve", "-input=false", "-no-color")

# The real local plugin, under an address no engine builds in, so there is a process to kill.
HEADER = """
terraform {
  required_providers {
    local = { source = "bench.example/external/local" }
  }
}
variable "waves" { default = @waves@ }
"""
WAVE = """
resource "local_file" "w@i@" {
  count      = var.waves > @i@ ? @width@ : 0
  filename   = "../world/local_file.w@i@[${count.index}]"
  content    = format("%1000d", count.index)
  depends_on = [@after@]
}
resource "terraform_data" "w@i@" {
  count = var.waves > @i@ ? @width@ : 0
  input = local_file.w@i@[count.index].id
  provisioner "local-exec" {
    command = "echo 'terraform_data.w@i@[${count.index}]' >>../world/log; sleep 0.${count.index % 3}5"
  }
}
"""


def plugins(pid: int) -> list[int]:
    found = []
    for child in descendants(pid):
        with suppress(OSError):
            if Path(os.readlink(f"/proc/{child}/exe")).name.startswith("terraform-provider-"):
                found.append(child)
    return found


def sweep() -> int:
    """Ends what the engine left behind (this process inherits it); returns how many were plugins."""
    if descendants(os.getpid()):
        time.sleep(1)
    orphans = len(plugins(os.getpid()))
    end_orphans()
    return orphans


class Command:
    """One engine command, its output collected as it comes."""

    def __init__(self, bench: "Bench", *arguments: str) -> None:
        self.process = subprocess.Popen(
            [bench.engine, *arguments],
            cwd=bench.stack,
            env=bench.env,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.output, self.hung = "", False
        self.created: list[str] = []
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout or ():
            self.output += line
            self.created += re.findall(r"^(\S+): Creation complete", line)

    def reach(self, count: int) -> None:
        deadline = time.monotonic() + TIMEOUT
        while len(self.created) < count and self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)

    def finish(self) -> "Command":
        try:
            self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.hung = True
            self.process.kill()
            self.process.wait()
        self.reader.join(2)  # An orphan may hold the pipe open.
        return self

    @property
    def ok(self) -> bool:
        return self.process.returncode == 0


# A fault gets the bench and the running applies, and says whether it landed.
Fault = Callable[["Bench", list[Command]], bool]


def signals(*numbers: int) -> Fault:
    def send(_bench: "Bench", applies: list[Command]) -> bool:
        process = applies[0].process
        landed = process.poll() is None
        for number in numbers:
            process.send_signal(number)
            time.sleep(0.02)  # Two identical pending signals would merge into one.
        return landed

    return send


def kill_plugin(_bench: "Bench", applies: list[Command]) -> bool:
    found = plugins(applies[0].process.pid)
    for pid in found:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(found)


def fill_disk(bench: "Bench", applies: list[Command]) -> bool:
    with suppress(OSError), open(bench.stack / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))
    return applies[0].process.poll() is None


def second_apply(bench: "Bench", applies: list[Command]) -> bool:
    applies.append(Command(bench, *APPLY))
    return applies[0].process.poll() is None


FAULTS: dict[str, Fault] = {
    "sigkill": signals(signal.SIGKILL),
    "sigint": signals(signal.SIGINT),
    "sigint-twice": signals(signal.SIGINT, signal.SIGINT),
    "sigterm": signals(signal.SIGTERM),
    "plugin-killed": kill_plugin,
    "disk-full": fill_disk,
    "two-applies": second_apply,
}


class Bench:
    def __init__(self, engine: str, root: Path, sources: Path) -> None:
        self.engine, self.env = engine, environment(root, sources)
        self.live, self.base = root / "live", root / "base"
        self.stack, self.world = self.live / "stack", self.live / "world"
        self.world.mkdir(parents=True)
        self.stack.mkdir()
        waves = (fill(WAVE, i=i, width=WIDTH, after=f"terraform_data.w{i - 1}" if i else "") for i in range(WAVES))
        (self.stack / "main.tf").write_text(fill(HEADER, waves=WAVES) + "".join(waves))
        for arguments in (("init", "-input=false"), (*APPLY, "-var=waves=1")):
            if not (command := self.run(*arguments)).ok:
                raise Failed(f"{command.output}\n{arguments[0]} fails with no fault injected")
        self.first_wave = set(command.created)
        if len(self.first_wave) != 2 * WIDTH:
            raise Failed('the engine does not print "ADDRESS: Creation complete" for each object')
        self.live.rename(self.base)

    def run(self, *arguments: str) -> Command:
        return Command(self, *arguments).finish()

    def known(self) -> set[str] | None:
        listing = self.run("state", "list", "-no-color")
        if listing.ok:
            return set(listing.output.split())
        print("  state list:", " ".join(listing.output.split())[:160], file=sys.stderr)
        return None

    def records(self) -> tuple[Counter[str], dict[str, int]]:
        """What the outside world saw: (log lines for each address, write time of each file)."""
        return (
            Counter((self.world / "log").read_text().split()),
            {path.name: path.stat().st_mtime_ns for path in self.world.glob("local_file.*")},
        )

    def round(self, fault: Fault, rng: random.Random) -> Counter[str]:
        with ExitStack() as cleanup:
            self.stack.mkdir(parents=True)
            cleanup.callback(shutil.rmtree, self.live)
            if fault is fill_disk:
                subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", self.stack], check=True)
                cleanup.callback(subprocess.call, ["umount", str(self.stack)])
            cleanup.callback(sweep)
            shutil.copytree(self.base, self.live, symlinks=True, dirs_exist_ok=True)

            applies = [Command(self, *APPLY)]
            # The last wave is always still to come, so the fault has work to disturb.
            applies[0].reach(rng.randint(0 if fault is second_apply else 1, 2 * WIDTH * (WAVES - 2) - 1))
            time.sleep(rng.uniform(0, 0.03))
            landed = fault(self, applies)
            hung = [apply for apply in applies if apply.finish().hung]
            orphans = sweep()
            (self.stack / "filler").unlink(missing_ok=True)

            printed = Counter([*self.first_wave, *(address for apply in applies for address in apply.created)])
            known, (logged, written) = self.known(), self.records()
            again = self.run(*APPLY)
            locked = False
            if not again.ok and "state lock" in again.output:
                again = self.run(*APPLY, "-lock=false")
                locked = again.ok  # A torn state file is also reported as a failure to lock.
            relogged, rewritten = self.records()
            repeated = {a for a in logged if relogged[a] > logged[a]}
            repeated |= {a for a in written if rewritten.get(a) != written[a]}
            twice = repeated - (known or set()) | {a for a, n in (printed | logged).items() if n > 1}
            finished = again.ok and len(self.known() or ()) == 2 * WIDTH * WAVES
            return Counter(
                rounds=1,
                printed=len(printed),
                lost=len(set(printed) - (known or set())),
                twice=len(twice),
                unreadable=int(known is None),
                locked=int(locked),
                orphans=orphans,
                stuck=int(bool(hung) or not finished),
                missed=int(not landed),
            )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", metavar="N", type=int, default=3, help="for each fault")
    parser.add_argument("--seed", metavar="N", type=int, default=1)
    parser.add_argument("--fault", metavar="NAME", action="append", choices=FAULTS, help=", ".join(FAULTS))


def main(args: argparse.Namespace) -> None:
    need_rig("core")
    engine, total, all_landed = program(args.engine), Counter[str](), True
    print(f"{'fault':14}" + "".join(f"{column:>11}" for column in COLUMNS))
    with plugin_sources() as sources, tempfile.TemporaryDirectory(prefix="faults-") as root:
        bench = Bench(engine, Path(root), sources)
        for name in args.fault or FAULTS:
            rng = random.Random(f"{args.seed} {name}")
            tally = sum((bench.round(FAULTS[name], rng) for _ in range(args.rounds)), Counter[str]())
            print(f"{name:14}" + "".join(f"{tally[column]:11}" for column in COLUMNS), flush=True)
            total += tally
            all_landed &= tally["missed"] < tally["rounds"]
    print(f"{Path(engine).name}:", ", ".join(f"{total[column]} {column}" for column in COLUMNS))
    if total["lost"] or total["unreadable"]:
        raise Failed("an object was lost, or a state could not be read")
    if not all_landed:
        raise Failed("one kind of fault never landed")
