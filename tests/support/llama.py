"""Start the real llama-server, through the launcher or bare; or plan for a described one."""

import re

from lab.llama import llama_prefix
from lab.models import sparse_gguf
from lab.server import LAUNCHER, engine_env, serving
from support.planning import gpu, llama_pod, plan

BY_HAND = ["--fit", "off"]


def llama_env(build=None, **extra):
    # Threads that spin while they wait make a test many times slower on a busy machine.
    return engine_env(llama_prefix(build), OMP_WAIT_POLICY="passive", **extra)


def started(program, *args, pod=None, cold=None, build=None, **env):
    argv = [program, *map(str, args)]
    evicted = [cold, llama_prefix(build)] if cold else []
    return serving(argv, llama_env(build, **env), pod, cold=evicted, deadline=600)


def launched(*args, **options):
    return started(LAUNCHER, *args, **options)


def bare(*args, **options):
    return started("llama-server", *args, **options)


def slot_context(server):
    return server.call("/props")["default_generation_settings"]["n_ctx"]


def logged_mib(log, kinds, device=r"\S+"):
    """The sum of the buffers that the server logged when it really loaded, after any dry run."""
    loading = log[log.rindex("loading model tensors") :]
    return sum(map(float, re.findall(rf"{device} +(?:{kinds}) buffer size = +([\d.]+)", loading)))


def offloaded(shape, *sizes, flags=(), memory="32Gi", server=None, **env):
    server = {"device": "cuda", **(server or {})}
    node = llama_pod(memory, gpus=[gpu(size) for size in sizes], llama_server=server)
    return plan(node, "-m", sparse_gguf(shape), *flags, **env)


def sized(shape, memory, *flags, version=None, **env):
    pod = llama_pod(memory, llama_server={"device": "cpu", "version": version})
    return plan(pod, "-m", sparse_gguf(shape), *flags, **env)
