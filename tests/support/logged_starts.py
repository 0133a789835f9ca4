"""Describe the starts that vLLM logged on real GPUs."""

import shlex

from lab.gpu_logs import logged_starts
from support.cases import CASES

L4_ON_OPENSHIFT = (CASES / "l4-openshift.yaml").read_text()
L4_FLAGS = shlex.split(
    "--port 8080 --max-model-len 8192 --gpu-memory-utilization 0.9 --kv-cache-dtype fp8 "
    "--max-num-batched-tokens 2048 --max-num-seqs 8 --enable-prefix-caching "
    "--enable-chunked-prefill --async-scheduling"
)
LOGGED = {start.row["id"]: start for start in logged_starts()}
