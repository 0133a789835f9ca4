"""Gather the cases that a rehearsal can judge, and declare the codes that it cannot."""

from typing import NamedTuple

from support import conflict_cases
from support.cards import H100, L4_NODE
from support.planning import gpu
from support.twins import ROOMY, TWINS, Start, flags, machines, texts
from support.vllm_arguments import FAULTS, NODE_WITH_LISTS
from support.vllm_repairs import REPAIRS

# Every vLLM conflict, and every code that refuses or repairs a start of vLLM, needs either a case
# or a place here. The key says what a rehearsal lacks.
BEYOND = {
    "the container's limits and mounts": (
        "memory.host",
        "shm.small",
        "identity.home",
        "identity.tmpdir",
        "model.unreadable",
        "model.no-space",
    ),
    "a driver and real devices": (
        "gpu.none",
        "gpu.driver",
        "gpu.compat-library",
        "gpu.uuid",
        "memory.fraction",
    ),
    "real kernels": ("gpu.kernels", "args.conflict.expandable-all-reduce"),
    "other packages than the wheel's own": ("flashinfer.versions",),
    "ports": ("listen.shared",),
    "the hub": ("model.denied",),
    "a CPU build": (
        "memory.too-small",
        "dtype.cpu-float16",
        "dtype.cpu-float32",
        "threads.binding",
        "args.conflict.v1-on-cpu",
    ),
    "a view of the launcher's own settings": (
        "mode.strict",
        "context.minimum",
        "config.invalid",
        "config.conflict",
    ),
}
# A start is not rehearsed if its flags contain one of these texts. The key says why.
LEFT_OUT = {
    "only the user's own image would have what they name": (
        "--new-",
        "tls.pem",
        "--tool-parser-plugin DIR/plugin.py",
    ),
    "they need a hub or a bucket": ("org/", "s3://"),
    "they name no model, which is refused on purpose, as vLLM would serve its own default": (
        "--seed 1",
    ),
    "a rehearsal binds no port that a start names": ("--port 65536",),
    "vLLM looks for an unused tokenizer if it is offline, as it is in a rehearsal": (
        "DIR/no --skip-tokenizer-init",
    ),
}
# A rehearsal pretends the catalogue's card of this name in place of each of the tests' cards.
CARDS = {"H100": H100, "L4": gpu(), "T4": gpu("15Gi", "7.5")}


class Case(NamedTuple):
    name: str  # This is a code, or the name of a conflict.
    start: Start
    twin: Start | None = None  # Only a refused start has a twin.


ADAPTER = "--enable-lora --lora-modules a=DIR/adapter"
OWN_CODE = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
TWO_MODELS = {
    f"two/{n}/{file}": "{}" for n in "ab" for file in ("config.json", "model.safetensors")
}
SERVER = "BIN/python -m vllm.entrypoints.{} --model DIR"
# The other tables have no case for these codes that suits a rehearsal. BIN stands for the folder of
# the engine's programs.
MORE_TWINS = [
    (
        "args.module",
        flags(*map(SERVER.format, ("openai.api_server", "launchers.api_server.entry")), model=None),
    ),
    ("args.conflict.lora-modules", flags("--lora-modules a=DIR/adapter", ADAPTER)),
    ("lora.rank", flags(f"{ADAPTER} --max-lora-rank 16", f"{ADAPTER} --max-lora-rank 32")),
    ("model.too-new", texts("config.json", {"model_type": "next9"}, {"model_type": "llama"})),
    ("model.remote-code", texts("config.json", OWN_CODE, OWN_CODE | {"model_type": "llama"})),
    ("model.format", flags("DIR/a.gguf", "DIR", model=None, files={"a.gguf": "GGUF"})),
    ("model.ambiguous", flags("DIR/two", "DIR", model=None, files=TWO_MODELS)),
    ("engine.package", flags("--distributed-executor-backend ray", "", env={"PATH": "BIN"})),
    ("memory.weights", machines(L4_NODE, ROOMY, "--max-model-len 8192", model="deepseek")),
    ("memory.kv-cache", flags("--max-model-len 128K", "", L4_NODE, model="llama-8b")),
    (
        "gpu.quantization",
        machines(ROOMY | {"gpus": [CARDS["T4"]]}, ROOMY, model="gpt-oss"),
    ),
]
MORE_REPAIRS = [("lora.rank", Start(ROOMY, ADAPTER))]


def card_of(start):
    """Return the start's GPUs as `rehearse --gpu` takes them, or None if it cannot have them."""
    gpus = start.machine.get("gpus") if "vllm" in start.machine else None
    names = [name for name, card in CARDS.items() if gpus and gpus == [card] * len(gpus)]
    return f"{names[0]}:{len(gpus)}" if names else None


def _conflict(name, case):
    def start(line):
        env, (model, *words) = conflict_cases.split_line(line)
        return Start(case.machine, " ".join(words), model.removeprefix("@"), env)

    return Case(f"args.conflict.{name}", start(case.faulty), start(case.near_miss))


def is_left_out(start):
    return any(text in start.flags for listed in LEFT_OUT.values() for text in listed)


def _suits(case):
    """Return whether the case differs from its twin only in what a rehearsal can vary."""
    starts = [each for each in (case.start, case.twin) if each]
    is_beyond = is_left_out(case.start) or any(case.name in codes for codes in BEYOND.values())
    has_one_release = starts[0].machine.get("vllm") == starts[-1].machine.get("vllm")
    return not is_beyond and has_one_release and all(map(card_of, starts))


def cases():
    found = (
        *(Case(code, *pair) for code, pair in (*TWINS, *MORE_TWINS)),
        *(Case(code, *flags(*pair, NODE_WITH_LISTS)) for code, *pair in FAULTS),
        *(_conflict(name, case) for name, case in conflict_cases.CASES.items()),
        *(Case(code, start) for code, start in (*REPAIRS, *MORE_REPAIRS)),
    )
    return list(filter(_suits, found))
