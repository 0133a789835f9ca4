"""Read the launcher's plan for the host's memory, and say which settings make up most of it."""

import re

from entrypoint.commands.diagnose.signatures import landmarks
from entrypoint.util.units import human, parse_size

_PART = re.compile(r"(?:host:|\+) ([A-Za-z ]+) ([\d.]+ [KMG]iB)")


def advice_for(plan: str) -> str | None:
    """Return how to shrink the parts that make up most of a plan, or None if it has no known part.

    `plan` is the text of a `memory` finding, such as `host: weights 1.00 GiB + KV cache 512 MiB`.
    """
    sizes = {name: parse_size(size) or 0 for name, size in _PART.findall(plan)}
    total = sum(sizes.values())
    # The line does not name its engine, but each engine has parts that the other lacks.
    fixes = max(landmarks().memory_parts, key=lambda parts: len(parts.keys() & sizes.keys()))
    steps, covered = [], 0
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if covered >= total / 2:
            break
        covered += sizes[name]
        if name in fixes:
            share = f"{name}: {human(sizes[name])}, {sizes[name] / total:.0%} of the plan"
            steps.append(f"{fixes[name]} ({share})")
    return ", or ".join(steps) or None
