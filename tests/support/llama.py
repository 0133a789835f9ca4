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
    """Return the total MiB of the buffers that the server logged in its real load.

    Buffers from any earlier dry run are not counted.
    """
    loading = log[log.rindex("loading model tensors") :]
    return sum(map(float, re.findall(rf"{device} +(?:{kinds}) buffer size = +([\d.]+)", loading)))


def offloaded(shape, *sizes, flags=(), memory="32Gi", server=None, **env):
    server = {"device": "cuda", **(server or {})}
    node = llama_pod(memory, gpus=[gpu(size) for size in sizes], llama_server=server)
    return plan(node, "-m", sparse_gguf(shape), *flags, **env)


def sized(shape, memory, *flags, version=None, **env):
    pod = llama_pod(memory, llama_server={"device": "cpu", "version": version})
    return plan(pod, "-m", sparse_gguf(shape), *flags, **env)


# The default tests plan these faults, and the tests in tests/real also start the engine with them.
VALUE_FAULTS = [
    ("args.invalid", "--alias --timeout 5", "--alias --metrics"),
    ("args.invalid", "--alias", "--alias -"),
    ("args.invalid", "--pooling avg", "--pooling none"),
    ("args.invalid", "-ctk q4_k", "-ctk q4_0"),
    ("args.invalid", "--spec-type ngram-mod,mtp", "--spec-type ngram-mod,ngram-simple"),
    ("args.invalid", "--fit maybe", "--fit disabled"),
    ("args.invalid", "--temp warm", "--temp .5"),
    ("args.invalid", "--parallel 0", "--parallel 1"),
    ("args.invalid", "--chat-template-kwargs {think:false}", '--chat-template-kwargs {"a":false}'),
    ("args.invalid", "--override-kv a=1", "--override-kv a=int:1"),
    ("args.invalid", "-ot exps", "-ot exps=CPU"),
    ("args.stray", "--metrics word", "--alias word"),
    ("args.removed", "--spec-ngram-size-n 3", "--spec-ngram-simple-size-n 3"),
    ("args.no-such-name", "--device CUDA0", "--device none"),
]
FILE_FAULTS = [
    ("--lora DIR", "--control-vector DIR/no"),
    ("--lora-scaled DIR:0.5", "--log-file DIR/new"),
    ("--chat-template-file DIR/no", "--chat-template-file DIR/chat.jinja"),
    ("--chat-template-file DIR", "--api-key-file DIR"),
    ("--api-key-file DIR/no", "--lookup-cache-dynamic DIR/new"),
    ("--grammar-file DIR/no", "--models-dir DIR/no"),
    ("--slot-save-path DIR/chat.jinja", "--slot-save-path DIR"),
    ("--path DIR/no", "--path DIR"),
    ("--ssl-key-file DIR/chat.jinja --ssl-cert-file DIR/no", "--ssl-cert-file DIR/no"),
]


def named_files(folder):
    (folder / "chat.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    return str(folder)
