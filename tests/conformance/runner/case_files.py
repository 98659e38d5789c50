"""The format that both suites share: files to write, and steps between them."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

FILE_HEADER = re.compile(r"-- (\S+)((?: \w+)*) --")


@dataclasses.dataclass
class File:
    name: str
    flags: list[str]
    text: str = ""


def sections(lines: list[str]) -> Iterator[File | str]:
    """Yields each file, and the line of each step."""
    current = None
    for line in lines:
        header = FILE_HEADER.fullmatch(line)
        if header or line.startswith(("$ ", "! ")):
            if current:
                yield current
            current = File(header[1], header[2].split()) if header else None
            if not header:
                yield line
        elif current:
            current.text += line + "\n"
    if current:
        yield current


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
