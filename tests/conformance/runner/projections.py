"""Reduces diagnostics, plans, states and test results to the lines of a transcript. An engine's own wording is left out."""

import re
from collections.abc import Iterator

from .documents import Json, dump, flagged_paths, type_name

USER_MESSAGE = re.compile(r"<<(.*?)>>", re.DOTALL)
UNLOCATED_ERROR = "error (no location)"
RANDOM_ID = r'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=")\d{12,19}(?=")'


def user_messages(text: str) -> str:
    return "".join(f" <<{' '.join(message.split())}>>" for message in USER_MESSAGE.findall(text))


def project_diagnostics(diagnostics: list[Json]) -> list[str]:
    found = set()
    for diagnostic in diagnostics:
        where = diagnostic.get("range")
        file, line = (where["filename"], int(where["start"]["line"])) if where else ("", 0)
        messages = user_messages(f"{diagnostic.get('summary')} {diagnostic.get('detail')}")
        if diagnostic["severity"] == "error" or messages:
            found.add((diagnostic["severity"], file, line, messages))
    return [
        f"{severity} {f'{file}:{line}' if file else '(no location)'}{messages}"
        for severity, file, line, messages in sorted(found)
    ]


def project_change(title: str, entry: Json, change: Json) -> Iterator[str]:
    yield f"{title}: {' '.join(change['actions'])}"
    for key in ("previous_address", "action_reason"):
        if entry.get(key):
            yield f"  {key} {entry[key]}"
    if change.get("importing"):
        yield f"  importing {dump(change['importing'])}"
    if change.get("replace_paths"):
        yield f"  replace_paths {' '.join(sorted(map(dump, change['replace_paths'])))}"
    before, after = change.get("before"), change.get("after")
    if before is not None:
        yield f"  before {dump(before)}"
    if after is not None:
        yield f"  after {'(same)' if dump(after) == dump(before) else dump(after)}"
    for key in ("after_unknown", "before_sensitive", "after_sensitive"):
        if paths := flagged_paths(change.get(key)):
            yield f"  {key} {paths}"


def project_plan(plan: Json) -> Iterator[str]:
    for key, kind in (("resource_drift", "drift"), ("resource_changes", "change")):
        for entry in sorted(plan.get(key) or [], key=lambda e: (e["address"], "deposed" in e)):
            title = f"{kind} {entry['address']}{' (deposed)' if 'deposed' in entry else ''}"
            yield from project_change(title, entry, entry["change"])
    for name, change in sorted((plan.get("output_changes") or {}).items()):
        yield from project_change(f"output {name}", {}, change)
    for check in sorted(plan.get("checks") or [], key=lambda c: c["address"]["to_display"]):
        for item in sorted(check.get("instances") or [check], key=lambda c: c["address"]["to_display"]):
            messages = sorted(user_messages(problem["message"]) for problem in item.get("problems", []))
            yield f"check {item['address']['to_display']}: {item['status']}{''.join(messages)}"


def project_instance(resource: Json, instance: Json) -> Iterator[str]:
    mode = resource["mode"] if resource["mode"] != "managed" else None
    address = ".".join(filter(None, (resource.get("module"), mode, resource["type"], resource["name"])))
    if "index_key" in instance:
        address += f"[{dump(instance['index_key'])}]"
    marks = [key for key in ("deposed", "create_before_destroy") if instance.get(key)]
    marks += [instance["status"]] if instance.get("status") else []
    yield f"state {address}{''.join(f' ({mark})' for mark in marks)}"
    provider = instance.get("provider") or resource["provider"]
    if not re.fullmatch(r'provider\["[^"]*"\]', provider):
        yield f"  provider {provider}"
    yield f"  attributes {dump({k: v for k, v in instance['attributes'].items() if v is not None})}"
    if instance.get("dependencies"):
        yield f"  dependencies {' '.join(sorted(instance['dependencies']))}"
    if instance.get("sensitive_attributes"):
        paths = (
            "".join(
                f".{step['value']}" if step["type"] == "get_attr" else f"[{dump(step['value']['value'])}]"
                for step in path
            )
            for path in instance["sensitive_attributes"]
        )
        yield f"  sensitive {' '.join(sorted(paths))}"


def project_state(state: Json) -> Iterator[str]:
    instances = [
        list(project_instance(resource, instance))
        for resource in state.get("resources") or []
        for instance in resource["instances"]
    ]
    for lines in sorted(instances, key=lambda lines: (lines[0], re.sub(RANDOM_ID, "", " ".join(lines)))):
        yield from lines
    for name, output in sorted((state.get("outputs") or {}).items()):
        mark = " (sensitive)" if output.get("sensitive") else ""
        yield f"output {name}{mark} = {dump(output['value'])} : {type_name(output['type'])}"


def project_tests(events: list[Json]) -> Iterator[str]:
    for event in events:
        if event.get("type") == "test_run" and "status" in (run := event["test_run"]):
            yield f"run {run['path']} {run['run']}: {run['status']}"
        elif event.get("type") == "test_summary":
            yield f"summary {dump(event['test_summary'])}"


def quoted(prefix: str, text: str) -> list[str]:
    """Shows text exactly, carriage returns and a missing last newline included."""
    *whole, rest = text.replace("\r", "\\r").replace("\ufeff", "\\ufeff").split("\n")
    return [f"{prefix}|{line}" for line in whole] + ([f"{prefix}|{rest} (no newline)"] if rest else [])
