"""What an engine runs in: a new folder, an empty home, and the rig's plugins and API server."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
KUBE = HERE.parents[1] / "tests/rig/kube"


class Failed(Exception):
    """Something that a measurement needs is missing, or an engine did not do the work."""


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise Failed(f"no program named {name}")
    return os.path.abspath(path)


def need_rig(*groups: str) -> None:
    for group in groups:
        if "RIG" not in os.environ or not Path(os.environ["RIG"], "groups", group).is_dir():
            raise Failed(f"this needs the rig's group {group}: run tests/rig/install, and source its env")


def stored_files(name: str) -> dict[str, str]:
    """The files of a folder in `workloads/`."""
    folder = HERE / "workloads" / name
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@contextmanager
def plugin_sources() -> Iterator[Path]:
    """Gives a CLI configuration that offers the rig's plugins, if there is a rig, and nothing else.

    Two of them are also offered as `bench.example/external/NAME`, an address that no engine builds in.
    """
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        mirrors = []
        if "RIG" in os.environ:
            plugins, renamed = mirrors = [Path(os.environ["RIG"], "plugins"), Path(folder, "mirror")]
            for name in ("local", "null"):
                shutil.copytree(
                    plugins / "registry.opentofu.org/hashicorp" / name, renamed / "bench.example/external" / name
                )
        sources = "".join(f'  filesystem_mirror {{ path = "{path}" }}\n' for path in mirrors)
        path = Path(folder, "cli.tfrc")
        path.write_text(f"provider_installation {{\n{sources}}}\n")
        yield path


def environment(home: Path, sources: Path) -> dict[str, str]:
    """All the variables that an engine gets."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "TF_CLI_CONFIG_FILE": str(sources),
        "CHECKPOINT_DISABLE": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def api_server() -> Iterator[Path]:
    """Runs a Kubernetes control plane, and gives its kubeconfig."""
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder:
        try:
            subprocess.run([KUBE, "up", folder], check=True)
            yield Path(folder, "kubeconfig")
        finally:
            subprocess.run([KUBE, "down", folder], check=True)
