"""List starts that the launcher repairs for the newest vLLM, each with the code of its repair."""

from support.cards import H100, newest_node
from support.planning import gpu
from support.twins import Start

NODE, TURING = newest_node(H100), newest_node(gpu("15Gi", "7.5"))
# The newest release has none of these flags, and needs nothing in their place.
DROPPED = (
    "--swap-space 4 --disable-frontend-multiprocessing --device cuda --num-scheduler-steps 8"
    " --max-seq-len-to-capture 8192 --use-v2-block-manager --enable-reasoning"
    " --mamba-cache-mode align"
)
NGRAM = "--speculative-model [ngram] --num-speculative-tokens 5 --ngram-prompt-lookup-max 4"


def flags(words, **more):
    return Start(NODE, words, **more)


def variables(**env):
    return Start(NODE, env=env)


REPAIRS = [
    ("args.joined", flags(["--max-model-len 4096"])),
    ("args.joined", flags(["--enforce-eager", ""])),
    ("args.quotes", flags("--max-model-len '4096'")),
    ("args.switch", flags("--enforce-eager=true")),
    ("args.switch", flags("--enable-prefix-caching false")),
    ("args.number", flags("--max-num-seqs 1k")),
    ("args.number", flags("--max-model-len 4Ki")),
    ("args.number", flags("--kv-cache-memory-bytes 1Gi")),
    ("args.number", flags("--gpu-memory-utilization 85%")),
    ("args.spelling", flags("--dtype fp32")),
    ("args.spelling", flags("--uvicorn-log-level warn")),
    ("args.spelling", flags("--limit-mm-per-prompt image=4")),
    ("args.spelling", flags("--override-generation-config {'temperature':0.5}")),
    ("args.variable", flags("--max-model-len $(N)", env={"N": "4096"})),
    ("args.translated", flags("--model_name chat")),
    ("args.model", flags("DIR")),
    ("args.model", flags("--model DIR")),
    ("args.config-file", flags("--config=DIR/v.yaml", files={"v.yaml": "seed: 1"})),
    (
        "args.config-file",
        flags("--config DIR/v.yaml --config DIR/v.yaml", files={"v.yaml": "seed: 1"}),
    ),
    ("args.removed", flags(DROPPED)),
    ("args.removed", flags(NGRAM)),
    ("args.removed", flags("--task generate")),
    ("args.removed", flags("--task embed")),
    ("args.removed", flags('--task embed --override-pooler-config {"pooling_type":"MEAN"}')),
    ("args.removed", flags("--guided-decoding-backend xgrammar:disable-any-whitespace")),
    ("args.removed", flags("--disable-mm-preprocessor-cache")),
    ("args.removed", flags("--cuda-graph-sizes 64")),
    ("args.removed", flags("--cuda-graph-sizes 1 2 64")),
    ("args.removed", flags("--rope-theta 5e5")),
    ("args.removed", flags('--rope-scaling {"type":"linear","factor":2} --max-model-len 16384')),
    ("env.service-link", variables(VLLM_PORT="tcp://10.0.0.1:8000")),
    ("env.removed", variables(VLLM_USE_V1="0")),
    ("env.number", variables(VLLM_CONFIGURE_LOGGING="true")),
    ("model.found", flags("DIR/config.json", model=None)),
    ("dtype.gpu", Start(TURING, "--dtype bfloat16")),
    ("dtype.gpu", flags("--dtype float16", model="gemma-9b")),
]
