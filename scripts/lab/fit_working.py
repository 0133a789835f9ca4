"""Check whether `fit` lists the hardware that each published single-node start used."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from entrypoint.commands.fit import command as fit
from entrypoint.machine.gpu.catalogue import cards_named
from lab.gpu_logs import json_lines
from lab.published_models import Shape
from lab.working_starts import Row, arguments_of


def is_listed(row: Row, shape: Shape) -> bool:
    (card,) = cards_named(row["gpu"]["name"])
    with tempfile.TemporaryDirectory() as home:
        args = arguments_of(row, shape, Path(home))
        model, *flags = args[1:] if args[0] == "-m" else args
        env = {"HOME": home, "HF_HUB_OFFLINE": "1", **row["env"]}
        with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(None):
            fit.run([model, "--json", "--", *flags], env)
    listed = {(option["gpu"], option["count"]) for option in json.loads(out.getvalue())["options"]}
    return (card.name, row["gpu"]["count"]) in listed


def unlisted() -> tuple[list[str], int]:
    """Return the ids of starts whose hardware is not listed, and the number of starts checked."""
    shapes = {shape["model"]: shape for shape in json_lines("working_shapes.jsonl")}
    rows = [row for row in json_lines("working_starts.jsonl") if row["nodes"] == 1]
    missed = [row["id"] for row in rows if not is_listed(row, shapes[row["model"]])]
    return missed, len(rows)
