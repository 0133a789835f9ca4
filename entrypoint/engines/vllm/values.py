"""Values that vLLM would reject after its long import."""

import ast
import json
from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.grammar import AUTO, VllmDraft
from entrypoint.engines.vllm.topology import SPREADS, can_split, split_over, topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, change, error
from entrypoint.request.arguments import Option
from entrypoint.units import parse_boolean

CHOICES = {
    "--dtype": ("auto", *derived.DTYPES),
    "--runner": ("auto", "generate", "pooling", "draft"),
    "--uvicorn-log-level": ("critical", "error", "warning", "info", "debug", "trace"),
}
SYNONYMS = {
    "fp32": "float32",
    "f32": "float32",
    "fp16": "float16",
    "f16": "float16",
    "bf16": "bfloat16",
    "warn": "warning",
}
POSITIVE = (
    *SPREADS,
    "--max-model-len",
    "--max-num-seqs",
    "--max-num-batched-tokens",
    "--block-size",
)
JSON_ENDINGS = ("-config", "-kwargs", "-overrides", "--limit-mm-per-prompt", "--rope-scaling")


def check_values(draft: VllmDraft) -> Iterator[Finding]:
    for option in draft.args.options:
        if option.flag is None or "$" in (option.value or ""):
            continue
        if option.value is None:
            if option.flag.arity in (1, "+"):
                yield error(
                    "args.invalid", f"{option.name} has no value", "give it one, or remove it"
                )
        elif option.name in CHOICES:
            yield from _check_choice(option, option.value)
        elif option.name.endswith(JSON_ENDINGS) and option.value.startswith("{") and not option.key:
            yield from _check_json(draft, option, option.value)
    yield from _check_ranges(draft)


def _check_choice(option: Option, value: str) -> Iterator[Finding]:
    choices, plain = CHOICES[option.name], value.lower().removeprefix("torch.")
    meant = SYNONYMS.get(plain, plain)
    if value in choices:
        return
    if meant in choices and not option.in_file:
        yield change(
            "args.spelling", f"{option} is spelt {meant} in vLLM", option.with_value(meant)
        )
    else:
        fix = (
            f"pass `{option.name} {meant}`"
            if meant in choices
            else f"use one of {', '.join(choices)}"
        )
        yield error("args.invalid", f"vLLM rejects {option}", fix)


def _check_json(draft: VllmDraft, option: Option, value: str) -> Iterator[Finding]:
    try:
        json.loads(value)
        return
    except (ValueError, RecursionError) as problem:
        cause = getattr(problem, "msg", "it nests too deeply")
    try:
        mended = json.dumps(ast.literal_eval(value))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        mended = None
    if mended and not option.in_file:
        message = f"the value of {option.name} was written as Python, and is now JSON"
        yield change("args.spelling", message, option.with_value(mended))
    else:
        fix = "keep its double quotes: in YAML or a shell, put single quotes around the whole value"
        message = f"the value of {option.name} is not JSON: {cause}"
        yield error("args.invalid", message, fix, certain=release_of(draft).has("strict-switches"))


def _check_ranges(draft: VllmDraft) -> Iterator[Finding]:
    args = draft.args
    for name in POSITIVE:
        value = args.integer(name)
        if value is not None and value < 1 and (name, value) != ("--max-model-len", AUTO):
            yield error(
                "args.invalid", f"{args.find(name)} must be at least 1", f"leave out {name}"
            )
    fraction = args.number("--gpu-memory-utilization")
    if fraction is not None and not 0 < fraction <= 1:
        meant = fraction / 100 if 1 < fraction <= 100 else 0.9
        message = f"{args.find('--gpu-memory-utilization')} must be a fraction of 1"
        yield error("args.invalid", message, f"pass `--gpu-memory-utilization {meant:g}`")
    if not 0 <= (args.integer("--port") or 0) <= 65535:
        yield error("args.invalid", f"{args.find('--port')} is not a port", "pass `--port 8000`")
    tokens, sequences = args.integer("--max-num-batched-tokens"), args.integer("--max-num-seqs")
    if tokens and sequences and 0 < tokens < sequences:
        message = f"--max-num-batched-tokens {tokens} is less than --max-num-seqs {sequences}"
        yield error("args.conflict", message, f"pass `--max-num-seqs {tokens}`")


def check_length(draft: VllmDraft) -> Iterator[Finding]:
    model, given = draft.model, derived.given_length(draft)
    if model is None:
        return
    allowed = derived.longest_allowed(draft, model)
    is_waived = parse_boolean(draft.env.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", ""))
    if given and given > max(allowed, model.lengths.model_max_length or 0) and not is_waived:
        message = f"{draft.args.find('--max-model-len')} is beyond the model's {allowed:,} tokens"
        fix = (
            f"pass `--max-model-len {allowed}`, or risk nonsense with"
            " `VLLM_ALLOW_LONG_MAX_MODEL_LEN=1`"
        )
        # Versions differ on rope scaling and on sentence-transformers' own limit.
        stated = model.lengths.positions or 0
        disputed = model.lengths.rope_factor != 1 and given <= stated * model.lengths.rope_factor
        disputed = disputed or (given <= stated and not release_of(draft).has("v1"))
        yield error(
            "context.beyond-model", message, fix, certain=model.lengths.certain and not disputed
        )
    length = given or derived.default_length(draft, model)
    tokens = draft.args.integer("--max-num-batched-tokens")
    if tokens and tokens < length and not derived.chunks_prefill(draft, model, length):
        message = (
            f"without chunked prefill, --max-num-batched-tokens {tokens} must hold the context of"
            f" {length:,}"
        )
        fix = f"pass `--max-num-batched-tokens {length}`, or `--max-model-len {tokens}`"
        yield error(
            "args.conflict",
            message,
            fix,
            certain=draft.args.switch("--enable-chunked-prefill") is False,
        )


def check_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    model, topology = draft.model, topology_of(draft)
    if model and model.heads and not can_split(model, topology.tp):
        tp, pp = split_over(model, min(topology.shards, 1024))
        message = (
            f"--tensor-parallel-size {topology.tp} does not divide the model's {model.heads}"
            " attention heads"
        )
        message += " and its KV heads" if model.heads % topology.tp == 0 else ""
        fix = f"pass `--tensor-parallel-size {tp} --pipeline-parallel-size {pp}`"
        yield error("parallel.invalid", message, fix, certain=model.exact)
