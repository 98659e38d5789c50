"""Runs the engine for one case."""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from .outcomes import Broken

ORDINARY_EXIT_CODES = range(4)


class Sandbox:
    """A scratch directory and a deadline for one case."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.engine = options.engine
        self.deadline = time.monotonic() + options.timeout
        self.scratch = tempfile.TemporaryDirectory(prefix="conformance-")
        self.dir = Path(self.scratch.name).resolve()
        self.env = {k: v for k, v in os.environ.items() if k == "TF_CLI_CONFIG_FILE" or not k.startswith("TF_")}
        self.env.update(HOME=str(self.dir), TF_INPUT="0", CHECKPOINT_DISABLE="1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.cleanup()

    def write(self, name: str, text: str, flags: Sequence[str] = ()) -> None:
        if "noeol" in flags:
            text = text.rstrip("\n")
        if "crlf" in flags:
            text = text.replace("\n", "\r\n")
        if "bom" in flags:
            text = "\ufeff" + text
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes.fromhex(text) if "hex" in flags else text.encode())

    def read(self, name: str) -> str | None:
        path = self.dir / name
        return path.read_bytes().decode(errors="replace") if path.is_file() else None

    def run(self, *args: str, env: dict[str, str] | None = None, stdin: str = "") -> tuple[int, str]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [self.engine, *args],
            cwd=self.dir,
            env={**self.env, **(env or {})},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(stdin.encode(), timeout=self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise Broken(f"{args[0]} timed out") from None
        if process.returncode not in ORDINARY_EXIT_CODES:
            raise Broken(f"{args[0]} exited {process.returncode}: {err.decode(errors='replace').strip()[:160]!r}")
        return process.returncode, out.decode(errors="replace")
