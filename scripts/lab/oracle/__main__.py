"""Record vLLM's answers, write the table of verified families from them, and show our errors.

python -m lab.oracle [--ask [CASE ...]]
"""

import argparse
import json
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

from entrypoint.engines.vllm.model import families
from lab import oracle
from lab.oracle.compare import ratios, read
from lab.oracle.table import table

WORST = 5


def record(names: list[str]) -> bool:
    """Record vLLM's answers for these cases, and return whether it built them all."""
    known, built_all = dict(oracle.recorded()), True
    for name, answers in oracle.ask(oracle.cases()[name] for name in names).items():
        if isinstance(answers, str):
            print(answers, file=sys.stderr)
            built_all = False
        else:
            known[name] = answers
    rows = (asdict(known[name]) for name in oracle.current_cases() if name in known)
    oracle.RECORD.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    oracle.recorded.cache_clear()
    return built_all


def report() -> None:
    errors = defaultdict(list)
    releases = Counter(answers.release for answers in oracle.recorded().values())
    with tempfile.TemporaryDirectory() as home:
        for name, answers in oracle.recorded().items():
            model = read(oracle.cases()[name].write(Path(home, name), answers.tensors()))
            for found in ratios(model, answers):
                errors["KV"].append((found.kv - 1, found.start))
                errors["Weights"].append((found.weights - 1, found.start))
    starts = len(errors["KV"])
    print(f"{len(families.families())} families, {len(oracle.recorded())} configs, {starts} starts")
    print("; ".join(f"{count} configs on vLLM {release}" for release, count in releases.items()))
    for figure, each in errors.items():
        worst = sorted(each, key=lambda pair: -abs(pair[0]))[:WORST]
        print(f"{figure}: " + "; ".join(f"{error:+.1%} {start}" for error, start in worst))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ask", nargs="*", metavar="CASE", help="ask vLLM again; by default, all")
    names = parser.parse_args().ask
    built_all = names is None or record(names or list(oracle.current_cases()))
    families.TABLE.write_text(table())
    report()
    if not built_all:
        sys.exit("vLLM could not build every case. Those that failed keep their earlier answers.")


if __name__ == "__main__":
    main()
