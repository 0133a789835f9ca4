"""Describe one start of `vllm serve`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Start:
    name: str
    kind: str
    args: tuple[str, ...]  # These are the words after `vllm serve`, with the model first.
    gpu: str = "H100"  # This is a card of the catalogue with an optional :COUNT, or "" for a CPU.
    env: dict[str, str] = field(default_factory=dict, hash=False)
    says: str = ""  # A broken start's failure should contain this text.
    twin: str = ""  # A broken start differs by one thing from the working start of this name.

    @property
    def is_broken(self) -> bool:
        return bool(self.twin)
