"""How a case can end, and how a wrong result is shown."""

import dataclasses
import difflib

DIFF_LINES = 14
DIFF_WIDTH = 240


class Broken(Exception):
    """The engine hung, crashed or printed something unreadable."""


@dataclasses.dataclass
class Outcome:
    group: str
    name: str
    failure: str = ""


def difference(expected: list[str], got: list[str]) -> str:
    lines, step = [], None
    for tag, a, b, c, d in difflib.SequenceMatcher(None, expected, got, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        at = max((i for i in range(a) if expected[i].startswith(("$ ", "! "))), default=None)
        if at is not None and at != step:
            step = at
            lines.append(f"line {at + 1}: {expected[at]}")
        lines += [f"expected {line}" for line in expected[a:b]] + [f"got      {line}" for line in got[c:d]]
    if len(lines) > DIFF_LINES:
        lines[DIFF_LINES:] = [f"({len(lines) - DIFF_LINES} more lines)"]
    return "\n".join(line if len(line) <= DIFF_WIDTH else line[:DIFF_WIDTH] + "..." for line in lines)
