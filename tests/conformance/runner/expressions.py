"""The suite of expressions, which are evaluated many at a time as the outputs of one plan."""

import argparse
import dataclasses
from pathlib import Path

from .case_files import File, read_lines, sections, write_lines
from .documents import (
    Json,
    Literal,
    diagnostics_in,
    dump,
    flagged_paths,
    load,
    load_stream,
    reading_output,
    type_name,
)
from .outcomes import Broken, Outcome, difference
from .sandbox import Sandbox


@dataclasses.dataclass(frozen=True)
class Expression:
    result_index: int
    source: str
    expected: str

    @property
    def label(self) -> str:
        return f"e{self.result_index}"

    def config(self) -> str:
        # The tuple keeps the type of a null, which a bare output would lose.
        text = (
            f"locals {{\n{self.label} = {self.source}\n}}\n"
            f'output "{self.label}" {{\nvalue = [local.{self.label}]\nsensitive = true\n}}\n'
        )
        # Only a resource change tells which parts of a value are sensitive.
        if "sensitive" in self.source:
            text += f'resource "terraform_data" "{self.label}" {{\ninput = local.{self.label}\n}}\n'
        return text


Results = dict[Expression, str | Broken]


def parse_expressions(lines: list[str]) -> tuple[list[File], list[Expression]]:
    start = lines.index("-- cases --")
    cases: list[Expression] = []
    source: list[str] = []
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.startswith("=>"):
            cases.append(Expression(index, "\n".join(source), line[2:].strip()))
            source = []
        elif source or (line and not line.startswith("#")):
            source.append(line)
    return [file for file in sections(lines[:start]) if isinstance(file, File)], cases


def with_unknowns(value: Json, unknown: Json) -> Json:
    if unknown is True:
        return Literal("(unknown)")
    if isinstance(unknown, dict):
        return {key: with_unknowns(value.get(key), unknown.get(key)) for key in {*value, *unknown}}
    if isinstance(unknown, list):
        return [with_unknowns(*pair) for pair in zip(value, unknown)]
    return value


def expression_result(plan: Json, label: str) -> str:
    change = plan["output_changes"][label]
    if flagged_paths(change.get("after_unknown")):
        result = dump(with_unknowns(change["after"], change["after_unknown"])[0])
    else:
        output = plan["planned_values"]["outputs"][label]
        result = f"{dump(output['value'][0])} : {type_name(output['type'][1][0])}"
    for resource in plan.get("resource_changes", []):
        if resource["name"] == label and (paths := flagged_paths(resource["change"]["after_sensitive"].get("input"))):
            result += f" sensitive at {paths}"
    return result


def evaluate_batch(options: argparse.Namespace, fixtures: list[File], cases: list[Expression]) -> Results:
    """Plans all cases at once, dropping those that draw an error until the plan succeeds."""
    results: Results = {}
    pending = {f"{case.label}.tf": case for case in cases}
    with Sandbox(options) as box, reading_output():
        box.write("main.tf", 'output "control" {\nvalue = 1\n}\n')
        for file in fixtures:
            box.write(file.name, file.text, file.flags)
        box.run("init")
        for name, case in pending.items():
            box.write(name, case.config())
        while True:
            code, out = box.run("plan", "-json", "-out=tfplan")
            if code == 0:
                break
            errors = [d for d in diagnostics_in(load_stream(out)) if d["severity"] == "error"]
            rejected = {d.get("range", {}).get("filename") for d in errors} & pending.keys()
            if code != 1 or not rejected:
                raise Broken(f"plan exited {code} without an error in the expression's file")
            for name in rejected:
                results[pending.pop(name)] = "error"
                (box.dir / name).unlink()
        plan = load(box.run("show", "-json", "tfplan")[1])
        for case in pending.values():
            results[case] = expression_result(plan, case.label).replace(str(box.dir), "<dir>")
    return results


def evaluate(options: argparse.Namespace, fixtures: list[File], cases: list[Expression]) -> Results:
    """Halves a batch that breaks the engine, so that one crash fails one case."""
    try:
        return evaluate_batch(options, fixtures, cases)
    except Broken as error:
        if len(cases) == 1:
            return {cases[0]: error}
    try:
        evaluate_batch(options, fixtures, [])
    except Broken as error:
        return dict.fromkeys(cases, error)
    half = len(cases) // 2
    return evaluate(options, fixtures, cases[:half]) | evaluate(options, fixtures, cases[half:])


def run_expressions(options: argparse.Namespace, path: Path) -> list[Outcome]:
    group, lines = f"expressions/{path.stem}", read_lines(path)
    fixtures, cases = parse_expressions(lines)
    names = {case: f"{group}:{case.result_index} {case.source}" for case in cases}
    cases = [case for case in cases if options.pattern.search(names[case])]
    if not cases:
        return []
    results, outcomes = evaluate(options, fixtures, cases), []
    for case in cases:
        got, failure = results[case], ""
        if isinstance(got, Broken):
            failure = str(got)
        elif options.record:
            lines[case.result_index] = f"=> {got}"
        elif got != case.expected:
            failure = difference([case.expected], [got])
        outcomes.append(Outcome(group, names[case], failure))
    if options.record:
        write_lines(path, lines)
    return outcomes
