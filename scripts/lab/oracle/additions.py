"""Compare our estimates with vLLM's for the memory that LoRA and speculative decoding add.

python -m lab.oracle.additions [--ask]

The record, addition_answers.jsonl, is also the list of questions. To add a question, write its
case, flags, release and drafter there. Only the rows of the newest release are asked again.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from packaging.version import Version

from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.memory import lora, weights
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.model import drafter
from entrypoint.planning.runner import run_steps
from lab import oracle
from lab.oracle.compare import draft_of, read
from lab.sparse_checkpoint import Tensor
from lab.vllm import CUDA_CURRENT

RECORD = oracle.DATA / "addition_answers.jsonl"
DRAFTER = "DRAFTER"  # In the flags, this word stands for the folder of the drafter's case.


@dataclass(frozen=True)
class Addition:
    case: str
    flags: str
    release: str
    drafter: str | None = None
    slots: int = 0  # This field and the next two are bytes on one GPU.
    drafter_weights: int = 0
    request_bytes: int = 0

    def __str__(self) -> str:
        return f"{self.case} {self.flags} on {self.release}"

    def folder(self, home: Path) -> Path:
        return _written(self.case, home, oracle.UNREAD)

    def flags_in(self, home: Path) -> str:
        if self.drafter is None:
            return self.flags
        tensors = oracle.recorded()[self.drafter].tensors()
        return self.flags.replace(DRAFTER, str(_written(self.drafter, home / "drafters", tensors)))


def _written(case: str, home: Path, tensors: Iterable[Tensor]) -> Path:
    folder = home / case
    return folder if folder.exists() else oracle.cases()[case].write(folder, tensors)


def recorded() -> list[Addition]:
    return [Addition(**row) for row in oracle.rows_of(RECORD)]


def newest() -> list[Addition]:
    release = max((addition.release for addition in recorded()), key=Version)
    return [addition for addition in recorded() if addition.release == release]


def ask(additions: list[Addition], home: Path) -> list[Addition]:
    starts = [[str(one.folder(home)), *one.flags_in(home).split()] for one in additions]
    answered = []
    for addition, reply in zip(additions, oracle.replies_to(starts), strict=True):
        if "error" in reply:
            raise RuntimeError(f"{addition}\n{reply['error']}")
        answered.append(
            replace(
                addition,
                release=CUDA_CURRENT,
                slots=reply["slots"],
                drafter_weights=reply["drafter"],
                request_bytes=reply["request_bytes"],
            )
        )
    return answered


def ratios(addition: Addition, home: Path) -> dict[str, float]:
    """Return the ratio of each of our estimates to vLLM's figure.

    The model is read from its config alone, and a drafter is read from its files.
    """
    flags = f"--load-format dummy {addition.flags_in(home)}"
    draft = replace(draft_of(flags, addition.release), model=read(addition.folder(home), flags))
    draft, _ = run_steps(draft, [drafter.read_drafter])
    model = draft.model
    assert model is not None
    if addition.slots:
        return {"slots": lora.slots_on_one_worker(draft, model) / addition.slots}
    length = defaults.given_length(draft) or defaults.default_length(draft, model)
    cache = cache_of(draft, model, batch_of(draft, model, length).tokens)
    found = {"cache": cache.blocks_for(length) * cache.block_bytes / addition.request_bytes}
    if addition.drafter_weights:
        found["drafter"] = weights.of_drafter(draft, model) / addition.drafter_weights
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ask", action="store_true", help="ask vLLM again")
    with tempfile.TemporaryDirectory() as home:
        if parser.parse_args().ask:
            asked = newest()
            older = [addition for addition in recorded() if addition not in asked]
            rows = map(asdict, (*ask(asked, Path(home)), *older))
            RECORD.write_text("".join(json.dumps(row) + "\n" for row in rows))
        for addition in recorded():
            found = ratios(addition, Path(home)).items()
            print(*(f"{name} {ratio - 1:+.1%}" for name, ratio in found), addition)


if __name__ == "__main__":
    main()
