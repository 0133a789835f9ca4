"""vLLM's arguments, as its parser reads them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from entrypoint.engines.vllm.versions import Release, known_flags
from entrypoint.machine.facts import Machine, Vllm
from entrypoint.model.facts import Checkpoint
from entrypoint.request.arguments import POSITIONAL, Arguments, Flag, Option, Unit
from entrypoint.request.invocation import API_SERVER
from entrypoint.request.request import Request
from entrypoint.rules.draft import Draft

VllmDraft = Draft[Checkpoint]

ALIASES = {
    "-tp": "--tensor-parallel-size",
    "-pp": "--pipeline-parallel-size",
    "-dp": "--data-parallel-size",
    "-dpl": "--data-parallel-size-local",
    "-dpn": "--data-parallel-rank",
    "-dpr": "--data-parallel-start-rank",
    "-dpa": "--data-parallel-address",
    "-dpp": "--data-parallel-rpc-port",
    "-dpb": "--data-parallel-backend",
    "-dph": "--data-parallel-hybrid-lb",
    "-dpe": "--data-parallel-external-lb",
    "-dpm": "--data-parallel-multi-port-external-lb",
    "-dcp": "--decode-context-parallel-size",
    "-pcp": "--prefill-context-parallel-size",
    "-ep": "--enable-expert-parallel",
    "-asc": "--api-server-count",
    "-q": "--quantization",
    "-n": "--nnodes",
    "-r": "--node-rank",
    "-sc": "--speculative-config",
    "-dc": "--diffusion-config",
    "-cc": "--compilation-config",
    "-ac": "--attention-config",
    "-O": "--optimization-level",
    "--device-memory-utilization": "--gpu-memory-utilization",
}
UNITS: Mapping[str, Unit] = {
    **dict.fromkeys(("--max-model-len", "--max-num-batched-tokens"), "tokens"),
    **dict.fromkeys(
        ("--max-num-seqs", "--port", "--block-size", "--num-gpu-blocks-override"), "count"
    ),
    **dict.fromkeys(
        ("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size"), "count"
    ),
    **dict.fromkeys(
        ("--data-parallel-size-local", "--api-server-count", "--nnodes", "--node-rank"), "count"
    ),
    **dict.fromkeys(("--swap-space", "--cpu-offload-gb", "--kv-offloading-size"), "GiB"),
    "--kv-cache-memory-bytes": "bytes",
    "--gpu-memory-utilization": "fraction",
}
FREE_TEXT = (
    *("--chat-template", "--api-key", "--hf-token", "--served-model-name", "--response-role"),
    "--fingerprint-value",
)
ARITIES: Mapping[str, int | Literal["?", "+"]] = {
    "switch": 0,
    "bare": 0,
    "value": 1,
    "optional": "?",
    "list": "+",
}
ONCE_TOOK_A_BOOLEAN = ("--enable-chunked-prefill", "--multi-step-stream-outputs")
ALWAYS_TWINNED = ("--enable-prefix-caching", "--enable-chunked-prefill", "--enforce-eager")
SUFFIXES = {
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "K": 2**10,
    "M": 2**20,
    "G": 2**30,
    "T": 2**40,
}
STATES_KV = ("--kv-cache-memory-bytes", "--num-gpu-blocks-override")
SIZES_KV = (*STATES_KV, "--gpu-memory-utilization")
AUTO = -1


def _is_flag(word: str) -> bool:
    """argparse takes a negative number for a value."""
    return word.startswith("-") and len(word) > 1 and not re.fullmatch(r"-[\d.]+", word)


class VllmGrammar:
    strict_numbers = True

    def __init__(self, release: Release) -> None:
        self.release = release
        present = {
            name for name in (*known_flags(), *(release.install.flags or ())) if release.has(name)
        }
        self.present = {name: self._flag(name) for name in present}
        for name in filter(self._has_twin, present):
            self.present[f"--no-{name[2:]}"] = Flag(name, 0, negated=True)

    def _has_twin(self, name: str) -> bool:
        known = known_flags().get(name)
        twinned = self.release.has("switch-twins") or (
            name in ALWAYS_TWINNED and self.release.has("v1")
        )
        return known is not None and known.kind == "switch" and twinned

    def _flag(self, name: str) -> Flag:
        name = ALIASES.get(name, name)
        known = known_flags().get(name)
        if known is None or (
            name in ONCE_TOOK_A_BOOLEAN and not self.release.has("strict-switches")
        ):
            return Flag(name, "?", free_text=True)
        return Flag(name, ARITIES[known.kind], unit=UNITS.get(name), free_text=name in FREE_TEXT)

    def flag(self, spelling: str) -> Flag | None:
        """Flags of other versions are read too, so that they can be translated."""
        name = spelling.partition(".")[0]
        name = (
            "-O" if name.startswith("-O") else name.replace("_", "-") if name[:2] == "--" else name
        )
        if name in self.present:
            return self.present[name]
        if name in ALIASES or name in known_flags():
            return self._flag(name)
        if len(name) < 3 or not name.startswith("--"):
            return None
        matches = {flag for spelled, flag in self.present.items() if spelled.startswith(name)}
        return matches.pop() if len(matches) == 1 else None

    def options(self, words: Sequence[str]) -> Iterator[Option]:
        at = 0
        while at < len(words):
            option = self._option(words[at], words[at + 1 : at + 256])
            at += len(option.words)
            yield option

    def _option(self, word: str, following: Sequence[str]) -> Option:
        if not _is_flag(word):
            return Option(POSITIONAL, (word,), words=(word,))
        spelling, equals, inline = word.partition("=")
        flag = None if re.search(r"\s", spelling) else self.flag(spelling)
        key = spelling.partition(".")[2] or None
        if flag and word.startswith("-O") and len(word) > 2 and not key:
            return Option(flag.name, (word[2:].lstrip("="),), flag, (word,))
        if equals or " " in word:
            return Option(flag.name if flag else spelling, (inline,), flag, (word,), key=key)
        if flag and flag.name == "--device" and following and following[0][:1].isdigit():
            flag = self.present.get("--device-ids", flag)  # of which it is a prefix
        available = next(
            (n for n, later in enumerate(following) if _is_flag(later)), len(following)
        )
        arity = flag.arity if flag else 1
        count = (
            1
            if key
            else available
            if arity == "+"
            else min(available, 1 if arity == "?" else arity)
        )
        values = tuple(following[:count])
        return Option(flag.name if flag else spelling, values, flag, (word, *values), key=key)

    def integer(self, flag: Flag, value: str) -> int | None:
        value = value.strip()
        if flag.name == "--max-model-len" and value.lower() == "auto":
            return AUTO
        if re.fullmatch(r"[+-]?[0-9]{1,20}(_[0-9]{1,9}){0,6}", value):
            return int(value)
        match = re.fullmatch(r"([0-9]{1,15})(\.[0-9]{1,9})?([kmgtKMGT])", value)
        if (
            not match
            or flag.unit not in ("tokens", "bytes")
            or not self.release.has("size-suffixes")
        ):
            return None
        is_binary_fraction = match[2] and match[3].isupper()
        return None if is_binary_fraction else int(float(value[:-1]) * SUFFIXES[match[3]])


def begin(request: Request, machine: Machine, program: tuple[str, ...]) -> VllmDraft:
    release = Release(machine.vllm or Vllm())
    if not release.has("serve-command") and program[-1] == "serve":
        program = ("python3", "-m", API_SERVER)
    args = Arguments(VllmGrammar(release), request.invocation.words)
    return Draft(request, machine, program, args, request.env)


def model_option(draft: VllmDraft) -> Option | None:
    named = [option for option in draft.args.options if option.name in ("--model", POSITIONAL)]
    return named[-1] if named else None


def argv(draft: VllmDraft) -> tuple[str, ...]:
    """`vllm serve` wants the model first and bare; the module wants it after --model."""
    named = [option for option in draft.args.typed if option.name in ("--model", POSITIONAL)]
    if len(named) != 1 or named[0].value is None:
        return (*draft.program, *draft.args.words)
    model = (named[0].value,) if draft.program[-1] == "serve" else ("--model", named[0].value)
    rest = (word for option in draft.args.typed if option is not named[0] for word in option.words)
    return (*draft.program, *model, *rest)
