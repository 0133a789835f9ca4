"""Print what the launcher's folder holds, as CycloneDX. A scanner alone misses its C libraries."""

import json
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from entrypoint import __version__


def component(name: str, version: str, purl: str, **more: object) -> dict:
    return {"type": "library", "name": name, "version": version, "purl": purl, **more}


def conda_packages(about: Path, pins: Path) -> Iterator[dict]:
    hashes = dict(line.split()[::-1] for line in pins.read_text().splitlines()[1:])
    for folder in sorted(about.iterdir()):
        index = json.loads((folder / "info/index.json").read_text())
        name, version, subdir = index["name"], index["version"], index["subdir"]
        yield component(
            name,
            version,
            f"pkg:conda/{name}@{version}?build={index['build']}&channel=conda-forge&subdir={subdir}",
            hashes=[{"alg": "SHA-256", "content": hashes[f"{subdir}/{folder.name}.conda"]}],
        )


def python_packages() -> Iterator[dict]:
    for found in sorted(metadata.distributions(), key=lambda found: found.name.lower()):
        name = found.name.lower().replace("_", "-")
        yield component(name, found.version, f"pkg:pypi/{name}@{found.version}")


def debian_packages() -> Iterator[dict]:
    """bin/llm-entrypoint is linked with musl."""
    for name in ("musl", "tini"):
        version = subprocess.check_output(["dpkg-query", "-Wf", "${Version}", name], text=True)
        yield component(name, version, f"pkg:deb/debian/{name}@{quote(version)}")


if __name__ == "__main__":
    launcher = {"type": "application", "name": "llm-entrypoint", "version": __version__}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": launcher},
        "components": [
            *conda_packages(*map(Path, sys.argv[1:])),
            *python_packages(),
            *debian_packages(),
        ],
    }
    print(json.dumps(document, indent=2))
