"""An engine's JSON: read with exact numbers, and written in one form."""

import contextlib
import decimal
import json
from collections.abc import Iterator
from typing import Any

from .outcomes import Broken

Json = Any


class Literal(str):
    """Text that dump() leaves unquoted. Numbers are kept this way, as a float would round them."""


def number(text: str) -> Literal:
    plain = format(decimal.Decimal(text), "f")
    return Literal(plain.rstrip("0").rstrip(".") if "." in plain else plain)


def load(text: str) -> Json:
    try:
        return json.loads(text, parse_int=number, parse_float=number)
    except ValueError:
        raise Broken(f"not JSON: {text[:80]!r}") from None


def load_stream(text: str) -> list[Json]:
    return [load(line) for line in text.split("\n") if line.startswith("{")]


def dump(value: Json) -> str:
    if isinstance(value, Literal):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {dump(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(dump, value)) + "]"
    return json.dumps(value)


def leaves(value: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from leaves(value[key], f"{path}.{key}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path or ".", value


def flagged_paths(flags: Json) -> str:
    return " ".join(path for path, flag in leaves(flags) if flag is True)


def type_name(spec: Json) -> str:
    if isinstance(spec, str):
        return spec
    kind, inner = spec[:2]
    if kind == "object":
        return "object({" + ", ".join(f"{dump(k)[1:-1]}={type_name(inner[k])}" for k in sorted(inner)) + "})"
    if kind == "tuple":
        return "tuple([" + ", ".join(map(type_name, inner)) + "])"
    return f"{kind}({type_name(inner)})"


@contextlib.contextmanager
def reading_output() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Broken(f"output of an unexpected shape: {error!r}") from None


def diagnostics_in(events: list[Json]) -> list[Json]:
    return [event["diagnostic"] for event in events if event.get("type") == "diagnostic"]
