"""Rehearse the cases on an official CUDA wheel, and exit with 1 if the launcher and vLLM disagree.

The arguments are a version, and optionally the beginnings of the codes to rehearse.
"""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import yaml

from entrypoint.engines.vllm.install.flags import table
from lab.home import say
from lab.rehearsing import rehearse_all
from lab.vllm import cuda_env, cuda_prefix
from support.planning import run
from support.rehearsed_rules.cases import BEYOND, LEFT_OUT, cases
from support.rehearsed_rules.claims import claims_of, without_claims
from support.rehearsed_rules.comparison import compare, report
from support.rehearsed_rules.models import loadable, write_loadable


def _written(start, scratch, programs):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    args, env = start.written(folder, write_loadable, partial(loadable, scratch=scratch))
    placed = partial(re.compile(r"^BIN\b").sub, str(programs))
    return list(map(placed, args)), {name: placed(value) for name, value in env.items()}


def _rehearse(commands, env):
    for number, result in enumerate(rehearse_all(commands, env, "--as-asked"), 1):
        verdict = result.rehearsal.verdict
        words = "vLLM got as far as listening" if verdict == "passes" else result.text
        say(f"{number} of {len(commands)}: {' '.join(result.start.args)}: {words}")
        yield result.start, verdict, words


def main(version, *prefixes):
    if version not in table().releases:
        sys.exit(f"vLLM {version} does not count as checked; run scripts/add-vllm {version}")
    env = cuda_env(version)
    install = yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]
    chosen = [case for case in cases() if case.name.startswith(prefixes or "")]
    with tempfile.TemporaryDirectory() as scratch:
        written = partial(_written, scratch=Path(scratch), programs=cuda_prefix(version) / "bin")
        claims, silent = [], []
        for case in chosen:
            claims += (own := claims_of(case, install, written))
            silent += [] if own else [without_claims(case, install, written)]
        say(f"rehearsing {len(chosen) - len(silent)} cases on vLLM {version}")
        comparisons = list(compare(claims, partial(_rehearse, env=env)))
    text, status = report(comparisons, silent, BEYOND, LEFT_OUT)
    print(text)
    return status


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: python -m support.rehearsed_rules VERSION [CODE...]")
    sys.exit(main(*sys.argv[1:]))
