"""We refuse no spelling of a valid value that vLLM 0.32's own parser accepts."""

import json
import random

import pytest

from entrypoint.engines.vllm.install.flags import parse_synopsis, table
from lab.vllm import CURRENT
from support.models import model
from support.planning import gpu, gpu_node, plan
from support.vllm import parsed_by_vllm

pytestmark = pytest.mark.vllm

STARTS, SEED = 600, 2026
UNSET = ["", "None"]
# Each flag's value is valid in a start of one small model on one GPU, in whichever spelling.
COUNTS = {
    "--max-model-len": 2048,
    "--max-num-batched-tokens": 2048,
    "--max-num-seqs": 16,
    "--kv-cache-memory-bytes": 2**30,
    "--num-gpu-blocks-override": 4096,
    "--block-size": 16,
    "--port": 8000,
    "--seed": 1000,
    "--max-lora-rank": 16,
    "--max-cudagraph-capture-size": 64,
    "--tensor-parallel-size": 1,
    "--data-parallel-size-local": 1,
    "--api-server-count": 1,
}
REALS = {"--gpu-memory-utilization": 0.5, "--cpu-offload-gb": 1, "--kv-offloading-size": 2}
JSON = {
    "--kv-transfer-config": {
        "kv_connector": "OffloadingConnector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": {"cpu_bytes_to_use": 2**30},
    },
    "--compilation-config": {"cudagraph_capture_sizes": [1, 1024]},
    "--speculative-config": {"method": "ngram", "num_speculative_tokens": 2},
    "--structured-outputs-config": {"backend": "xgrammar"},
    "--limit-mm-per-prompt": {"image": 0},
    "--hf-overrides": {"max_position_embeddings": 8192, "offset": -1e-05},
    "--override-generation-config": {"temperature": 0.5},
    "--default-chat-template-kwargs": {"note": "it's $5, --port 1"},
    "--allowed-origins": ["*"],
    "--allowed-methods": "GET",
}
TEXTS = ["- a list", "-----BEGIN KEY-----\nabc", "two words", "'quoted'", "a=b", "{x}", "-1"]
FULL_WIDTH = str.maketrans("0123456789", "".join(map(chr, range(0xFF10, 0xFF1A))))


def count_spellings(number):
    sizes = [
        f"{number / base**power:{form}}{suffix}"
        for base, suffixes, form in ((1000, "kmg", ".9f"), (1024, "KMG", "g"))
        for power, suffix in enumerate(suffixes, 1)
        if number >= base**power
    ]
    digits = str(number)
    forms = [digits, f"+{digits}", f"00{digits}", f"{number:_}", f" {digits}\n", f"{digits}.0"]
    return [*forms, digits.translate(FULL_WIDTH), *sizes, *UNSET]


def real_spellings(number):
    forms = [str(number), f"{number:e}", f"+{number:.3f}", f" {number} ", f"{float(number)}_0"]
    return [*forms, str(number).removeprefix("0"), *UNSET]


def json_spellings(value):
    plain = json.dumps(value)
    with_sizes = plain.replace(str(2**30), "1G").replace("1024", "1K")
    forms = [json.dumps(value, indent=2), json.dumps(value, separators=(",", ":")), f" {plain}\n"]
    return [plain, with_sizes, plain.replace(str(2**30), "1.5g"), *forms, *UNSET]


def dotted(name, value):
    if isinstance(value, dict):
        return [word for key in value for word in dotted(f"{name}.{key}", value[key])]
    text = value if isinstance(value, str) else json.dumps(value)
    return [name, text.replace(str(2**30), "1G")]


def spellings_by_flag():
    found = {name: count_spellings(number) for name, number in COUNTS.items()}
    found["--max-model-len"] += ["auto", "AUTO", " Auto ", "-1"]
    found |= {name: real_spellings(number) for name, number in REALS.items()}
    found |= dict.fromkeys(("--api-key", "--response-role", "--served-model-name"), TEXTS)
    return found | {name: json_spellings(value) for name, value in JSON.items()}


def one_option(pick, name, values):
    if isinstance(JSON.get(name), dict) and pick.random() < 0.3:
        return dotted(name, JSON[name])
    flag = pick.choice([name, name, f"--{name[2:].replace('-', '_')}", name[:-1]])
    value = pick.choice(values)
    return pick.choice([[flag, value], [f"{flag}={value}"]])


def generated_starts():
    """Besides the seeded ones, each flag that takes one value is tried unset, and each choice."""
    pick, spellings = random.Random(SEED), spellings_by_flag()
    for _ in range(STARTS):
        names = pick.sample(list(spellings), pick.randint(1, 2))
        yield [word for name in names for word in one_option(pick, name, spellings[name])]
    for synopsis in map(parse_synopsis, table().synopses(table().releases.index(CURRENT))):
        name = synopsis.spellings[0]
        if synopsis.arity == "1" and "custom" in synopsis.takes:
            yield from ([name, value] for value in UNSET)
        yield from ([name, choice] for choice in synopsis.choices)


def test_what_the_parser_accepts_is_not_refused_and_keeps_its_meaning(tmp_path):
    node = gpu_node(gpu("80Gi", "9.0"), version=CURRENT)
    starts = [["serve", str(model()), *words] for words in generated_starts()]
    answers = zip(starts, parsed_by_vllm(starts, tmp_path)["parsed"], strict=True)
    accepted = [(start, values, plan(node, *start)) for start, values in answers if values]
    assert len(accepted) > len(starts) // 2
    assert [start[2:] for start, _, planned in accepted if planned.refused] == []
    changed = [each for each in accepted if list(each[2].argv[1:]) != each[0]]
    again = parsed_by_vllm([planned.argv[1:] for _, _, planned in changed], tmp_path)["parsed"]
    assert [
        each[0][2:] for each, values in zip(changed, again, strict=True) if values != each[1]
    ] == []
