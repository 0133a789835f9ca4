"""Provide a pod, models and a stand-in program for plans of llama-server."""

from entrypoint.util.units import MIB
from lab.models import sparse_gguf
from lab.server import SYSTEM_PATH
from lab.sparse_gguf import SHAPES, metadata, tensors, write_sparse
from support.planning import llama_pod, plan

POD = llama_pod("32Gi", llama_server={"device": "cpu", "version": 11669, "devices": []})
QWEN_TOKEN = 896 * MIB // 8192  # KV bytes for one token, from the size that the server logs


def plan_with_flags(flags, machine=POD, **options):
    return plan(machine, "-m", sparse_gguf("qwen3-0.6b"), *flags.split(), **options)


def written_as(architecture, folder, **keys):
    shape, path = SHAPES["qwen3-0.6b"], folder / "m.gguf"
    header = {
        key.replace("qwen3.", f"{architecture}."): value
        for key, value in metadata("m", shape).items()
        if not key.startswith("tokenizer.ggml")
    }
    header |= {f"{architecture}.{key}": value for key, value in keys.items()}
    write_sparse(path, header | {"general.architecture": architecture}, list(tensors(shape)))
    return path


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{SYSTEM_PATH}", "PREFLIGHT_MEMORY": "2Gi"}
