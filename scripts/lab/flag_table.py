"""Add vLLM releases to engines/vllm/install/flags.txt, by asking each one's own parser."""

import json
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from packaging.version import Version

from entrypoint.engines.vllm.install import flags
from entrypoint.engines.vllm.startup.prepare import ASK
from lab.vllm import CURRENT, OLD, official_wheel, vllm_env, vllm_prefix

HEADER = """\
# Written by scripts/add-vllm. First the releases that were asked. Then one line for each form of
# a flag: its first and last release, its spellings / negations | arity | what it takes | choices.
"""
# Other flags' choices vary with the platform and the plugins, so the table leaves them out. Only
# the record that `prepare` writes has them.
FIXED_CHOICES = ("--dtype", "--runner", "--task", "--uvicorn-log-level")
NEEDS_OLD_LIBRARIES = Version("0.10.1")  # Releases before this one need the old libraries.


def ask_wheel(version: str) -> list[str]:
    host = OLD if Version(version) < NEEDS_OLD_LIBRARIES else CURRENT
    with tempfile.NamedTemporaryFile() as out:
        script = Path(__file__).with_name("ask_wheel.py")
        command = [vllm_prefix(host) / "bin/python", script, official_wheel(version), ASK, out.name]
        subprocess.run(command, env=vllm_env(host), check=True, timeout=600)
        return json.load(out)["answers"]["parser"]


def tabled(line: str) -> str:
    synopsis = flags.parse_synopsis(line)
    keeps_choices = synopsis.spellings[0] in FIXED_CHOICES
    return str(synopsis if keeps_choices else synopsis._replace(choices=()))


def render(parsers: dict[str, list[str]]) -> str:
    releases = sorted(parsers, key=Version)
    lines = {release: set(map(tabled, parsers[release])) for release in releases}
    rows = []
    for line in set().union(*lines.values()):
        for present, run in groupby(releases, key=lambda release: line in lines[release]):
            if present:
                span = list(run)
                rows.append((line.split()[0], Version(span[0]), f"{span[0]} {span[-1]} {line}\n"))
    return HEADER + " ".join(releases) + "\n" + "".join(row[-1] for row in sorted(rows))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: scripts/add-vllm VERSION...")
    known = flags.table()
    asked = {release: known.synopses(place) for place, release in enumerate(known.releases)}
    flags.TABLE.write_text(render(asked | {v: ask_wheel(v) for v in sys.argv[1:]}))
