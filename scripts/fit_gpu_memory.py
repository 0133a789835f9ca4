"""Fit the constants of vLLM's GPU overhead to real logs, and cross-validate them.

python scripts/fit_gpu_memory.py [--plot docs/gpu-kv.png]
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.vllm import grammar
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.overhead import Constants, graph_bytes, overheads
from entrypoint.engines.vllm.loader.checkpoint import read_checkpoint
from entrypoint.engines.vllm.loader.loading import Loading
from entrypoint.model.facts import Checkpoint
from entrypoint.model.files import Folder
from entrypoint.preflight import read_request
from entrypoint.units import GIB
from lab.gpu_logs import Startup, startups

SWEEP = "llm-d-sweep"
# Where no training row bears on a constant, it stays here: one copy, or no memory.
NEUTRAL = Constants(1, 1, 1, 0, 0, 0, 0)
SCALES = np.array([1, 1, 1, 1024, 1024, 32, 1024])  # about a GiB of effect each
PULL = 0.05  # towards NEUTRAL, in GiB of error for each GiB of effect
OUTLIER_GIB = 0.25  # larger errors count linearly: some rows lack flags that the run had


@dataclass(frozen=True)
class Case:
    row: Startup
    draft: grammar.VllmDraft
    model: Checkpoint

    @property
    def shape(self) -> tuple[int, ...]:
        """Quantised copies of a model are the same model."""
        return self.model.hidden, len(self.model.layers), self.model.vocab

    @property
    def room(self) -> float:
        """GiB for overhead and KV cache, given the logged weights."""
        return self.row.total_gib * memory.fraction_of(self.draft) - self.row.weights_gib

    @property
    def length(self) -> int:
        return memory.length_of(self.draft, self.model)

    def parts(self, constants: Constants) -> dict[str, int]:
        cold = self.row.compile_cache != "warm"
        return overheads(self.draft, self.model, self.length, constants, cold)

    def predict(self, constants: Constants) -> float:
        return self.room - sum(self.parts(constants).values()) / GIB

    def errors(self, constants: Constants) -> list[float]:
        """Of the whole, and of each part that is logged, so that no term stands in for another."""
        parts = self.parts(constants)
        whole = self.room - sum(parts.values()) / GIB - self.row.kv_gib
        # Versions that leave graphs out of the budget still log their estimate.
        parts["CUDA graphs"] = graph_bytes(self.draft, self.model, self.length, constants)
        return [whole, *(parts[name] / GIB - gib for name, gib in self.row.parts_gib.items())]


def load() -> list[Case]:
    cases = []
    for row in (row for row in startups() if row.weights_gib and row.kv_gib is not None):
        with tempfile.TemporaryDirectory() as folder:
            row.write_model(Path(folder), row.checkpoint_bytes)
            model, _ = read_checkpoint(Folder(folder), Loading())
        request = read_request(read_invocation(row.args), {})
        cases.append(Case(row, grammar.begin(request, row.machine, ("vllm", "serve")), model))
    return cases


def fit(cases: Sequence[Case]) -> Constants:
    neutral = np.array(astuple(NEUTRAL)) / SCALES

    def residuals(scaled: np.ndarray) -> np.ndarray:
        constants = Constants(*scaled * SCALES)
        errors = [error for case in cases for error in case.errors(constants)]
        return np.concatenate([errors, PULL * (scaled - neutral)])

    options = {"loss": "soft_l1", "f_scale": OUTLIER_GIB, "diff_step": 1e-3}
    best = least_squares(residuals, neutral + 0.5, bounds=(0, np.inf), **options)
    return Constants(*(round(float(value), 2) for value in best.x * SCALES))


def cross_validate(cases: Sequence[Case]) -> list[tuple[Case, float]]:
    """Each cold row, predicted by a fit that saw neither its source nor its model."""
    cold = [case for case in cases if case.row.compile_cache == "cold"]
    fits = {
        (group, shape): fit([c for c in cases if c.row.group != group and c.shape != shape])
        for group, shape in {(case.row.group, case.shape) for case in cold}
    }
    return [(case, case.predict(fits[case.row.group, case.shape])) for case in cold]


def summary(name: str, predictions: Sequence[tuple[Case, float]]) -> str:
    ours = [abs(kv - case.row.kv_gib) for case, kv in predictions]
    flat = [abs(case.room - 2 - case.row.kv_gib) for case, _ in predictions]
    figures = (
        f"{value:.2f}" for errors in (ours, flat) for value in np.percentile(errors, [50, 90])
    )
    return f"| {name} | {len(ours)} | {' | '.join(figures)} |"


def plot(groups: dict[str, list[tuple[Case, float]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    whole, close = figure.subplots(1, 2)
    for name, predictions in groups.items():
        observed = [case.row.kv_gib for case, _ in predictions]
        whole.scatter(observed, [kv for _, kv in predictions], s=18, label=name)
        taken = [(case.room - case.row.kv_gib, case.room - kv) for case, kv in predictions]
        close.scatter(*zip(*taken, strict=True), s=18)
    for axes, title in ((whole, "KV cache"), (close, "Overhead, which is what is estimated")):
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
        axes.set(title=title, xlabel="observed, GiB", ylabel="predicted out of sample, GiB")
    whole.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", help="write predicted against observed to this file")
    options, cases = parser.parse_args(), load()
    print(f"Fitted to all {len(cases)} rows, for gpu/overhead.py: {asdict(fit(cases))}\n")
    predictions = cross_validate(cases)
    groups = {
        "H100 sweep": [pair for pair in predictions if pair[0].row.group == SWEEP],
        "Other rows": [pair for pair in predictions if pair[0].row.group != SWEEP],
    }
    print("| Cold starts | Rows | Median | 90th | Weights + 2 GiB: median | 90th |")
    print("|---" * 6 + "|")
    for name, part in {"All": predictions, **groups}.items():
        print(summary(name, part))
    if options.plot:
        plot(groups, options.plot)


if __name__ == "__main__":
    main()
