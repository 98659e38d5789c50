"""Times an engine beside its peers on generated configurations, and checks that they did the same work.

Engines take turns (A B A B), each run in a new folder with an empty home. Figures are medians for the whole process
tree; "plugins" is the CPU spent outside the engine's own process. Speed-up is the peer's wall time over ENGINE's; ">"
marks a lower bound (the peer timed out). Exits 1 if ENGINE timed out, or if any engine failed or did different work.
"""

import argparse
import json
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from statistics import geometric_mean, median

from processes import Cost
from setting import Failed, api_server, need_rig, plugin_sources, program
from trial import new_trial
from workloads import ENGINE_BOUND, WORKLOADS, Workload, make

# By phase, the median cost of one engine. The phases after one that timed out are missing.
Costs = dict[str, Cost]


def medians(runs: list[Cost]) -> Cost:
    return Cost(
        wall=median(run.wall for run in runs),
        cpu=median(run.cpu for run in runs),
        plugins=median(run.plugins for run in runs),
        memory=median(run.memory for run in runs),
        timed_out=any(run.timed_out for run in runs),
    )


def compare(workload: Workload, engines: list[str], runs: int, timeout: float) -> list[Costs]:
    """Gives the costs of each engine. Only the first must finish in time."""
    need_rig(*workload.groups)
    samples: list[dict[str, list[Cost]]] = [{} for _ in engines]
    agreed: dict[str, str] = {}
    with plugin_sources() as sources, ExitStack() as servers:
        if "kube" in workload.groups:
            variables = json.dumps({"kubeconfig": str(servers.enter_context(api_server()))})
            workload = replace(workload, files=workload.files | {"cluster.auto.tfvars.json": variables})
        for index, engine in [*enumerate(engines)] * runs:
            try:
                with new_trial(engine, workload, sources, timeout) as trial:
                    for phase in workload.phases:
                        cost, results = trial.play(phase)
                        samples[index].setdefault(phase, []).append(cost)
                        if cost.timed_out and index == 0:
                            raise Failed(f"{phase} timed out")
                        if cost.timed_out:
                            break
                        if results and agreed.setdefault(phase, results) != results:
                            raise Failed(f"{phase} gave other resources or values than the first run did")
            except Failed as failure:
                raise Failed(f"{workload.title}, {Path(engine).name}: {failure}") from None
    return [{phase: medians(costs) for phase, costs in phases.items()} for phases in samples]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    listing = "\n".join(f"{name}: {workload.__doc__}" for name, workload in WORKLOADS.items())
    parser.add_argument("--vs", metavar="PEER", action="append", default=[])
    parser.add_argument(
        "--workload", metavar="NAME", action="append", choices=WORKLOADS, help=f"default: the first six\n{listing}"
    )
    parser.add_argument("--scale", metavar="N", type=float, default=1)
    parser.add_argument("--runs", metavar="N", type=int, default=1)
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=150, help="for each command")
    parser.add_argument("--json", action="store_true", help="print each row as a line of JSON")


def show(workload: str, phase: str, engine: str, cost: Cost, speedup: float | None) -> None:
    bound = ">" if cost.timed_out else ""
    wall, ratio = f"{bound}{cost.wall:.4f}", f"{bound}{speedup:.2f}x" if speedup else ""
    print(f"{workload:14}{phase:14}{engine:15}{wall:>9}{cost.cpu:9.3f}{cost.plugins:9.3f}{cost.memory:9.0f}{ratio:>10}")


def main(args: argparse.Namespace) -> None:
    engines = [program(name) for name in (args.engine, *args.vs)]
    names = [Path(engine).name for engine in engines]
    speedups: list[list[float]] = [[] for _ in engines]
    if not args.json:
        print(f"{'workload':14}{'phase':14}{'engine':15}   wall s    cpu s  plugins      MiB  speed-up")
    for name in args.workload or ENGINE_BOUND:
        costs = compare(make(name, args.scale), engines, args.runs, args.timeout)
        for phase, ours in costs[0].items():
            for index, engine in enumerate(names):
                if not (cost := costs[index].get(phase)):
                    continue
                speedups[index].append(cost.wall / ours.wall)
                speedup = speedups[index][-1] if index else None
                if args.json:
                    print(
                        json.dumps(
                            {"workload": name, "phase": phase, "engine": engine, "speedup": speedup, **asdict(cost)}
                        )
                    )
                else:
                    show(name, phase, engine, cost, speedup)
    if not args.json:
        for peer, ratios in zip(names[1:], speedups[1:]):
            print(f"geometric mean of {len(ratios)} speed-ups over {peer}: {geometric_mean(ratios):.2f}x")
