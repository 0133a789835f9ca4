"""Plan a vLLM start with speculative decoding, and read its cache size for one token."""

import json

from support.planning import gpu, gpu_node, plan

H100_NODE = gpu_node(gpu("80Gi", "9.0"), version="0.32.0")
LAYER = 2 * 3 * 64 * 2  # the KV bytes of one token in one of SmolLM2's layers


def speculating(target, *flags, machine=H100_NODE, **settings):
    config = json.dumps({"num_speculative_tokens": 3} | settings)
    return plan(machine, target, "--speculative-config", config, *flags)


def token_bytes(planned):
    return int(planned.said("memory").split(" bytes) a token")[0].split("(")[-1].replace(",", ""))
