"""Check that the optional Python packages that this start's settings need are installed.

vLLM imports most of them late, some only after the weights have loaded.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.finding import Finding, error
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, model_option, release_of
from entrypoint.engines.vllm.certainty import loads_as_stock
from entrypoint.engines.vllm.install.packages import absent_modules
from entrypoint.engines.vllm.parallel.connectors import connectors_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine import programs


class Package(NamedTuple):
    name: str  # pip installs the package under this name.
    modules: tuple[str, ...]  # Any one of these top-level modules will do.
    doubt: str | None = None  # This says why the start may work without the package.


CONNECTOR, MODEL = "--kv-transfer-config", "--model"
STREAMER = Package("vllm[runai]", ("runai_model_streamer",))
LMCACHE, RAY = Package("lmcache", ("lmcache",)), Package("ray", ("ray",))
BITSANDBYTES = Package("bitsandbytes", ("bitsandbytes",), "vLLM may have a loader of its own")
# Each row has a flag or a variable, a pattern for its value, and the package that they need. The
# rows come from the imports in vLLM's source, in releases 0.27.1 to 0.36.0.
NEEDS = (
    ("--load-format", "runai_streamer(_sharded)?", STREAMER),
    ("--load-format", "tensorizer", Package("vllm[tensorizer]", ("tensorizer",))),
    ("--load-format", "fastsafetensors", Package("fastsafetensors", ("fastsafetensors",))),
    ("--load-format", "instanttensor", Package("instanttensor", ("instanttensor",))),
    ("--load-format", "modelexpress", Package("modelexpress", ("modelexpress",))),
    (MODEL, "(s3|gs|az)://.*", STREAMER._replace(doubt="another loader may fetch the model")),
    ("--quantization", "bitsandbytes", BITSANDBYTES),
    ("--quantization", "torchao", Package("torchao", ("torchao",), BITSANDBYTES.doubt)),
    (CONNECTOR, r"Nixl\w*", Package("nixl", ("nixl", "nixl_rocm", "rixl"))),
    (CONNECTOR, r"LMCache\w*", LMCACHE),
    (CONNECTOR, r"Mooncake\w*", Package("mooncake-transfer-engine", ("mooncake", "tent"))),
    (CONNECTOR, r"FlexKV\w*", Package("flexkv", ("flexkv",))),
    ("--kv-offloading-backend", "lmcache", LMCACHE),
    ("--distributed-executor-backend", "ray", RAY),
    ("--data-parallel-backend", "ray", RAY._replace(doubt="vLLM may choose another backend")),
    ("--grpc", "", Package("vllm[grpc]", ("smg_grpc_servicer",))),
    ("--otlp-traces-endpoint", ".+", Package("vllm[otel]", ("opentelemetry",))),
    (
        "--prefix-caching-hash-algo",
        r"xxhash\w*",
        Package("xxhash", ("xxhash",), "vLLM imports it only if it caches prefixes"),
    ),
    ("VLLM_USE_MODELSCOPE", "(?i)true", Package("modelscope", ("modelscope",))),
)
# These flags name a class or a function of the user's own by its dotted path.
OWN_CODE = ("--middleware", "--worker-cls", "--worker-extension-cls", "--scheduler-cls")


def _values(draft: VllmDraft, setting: str) -> list[str]:
    """Return the values of a flag or a variable that are in effect. A switch has an empty one."""
    args = draft.args
    if setting == CONNECTOR:
        return [each.name for each in connectors_of(draft) if not each.module]
    if setting == MODEL:
        return [option.value or ""] if (option := model_option(draft)) else []
    if setting == "--quantization" and draft.model and draft.model.quantization:
        return [draft.model.quantization]
    if setting == "--kv-offloading-backend" and not args.number("--kv-offloading-size"):
        return []
    if not setting.startswith("-"):
        return [draft.env[setting]] if setting in draft.env else []
    return [args.text(setting) or ""] if args.in_use(setting) else []


def needed_packages(draft: VllmDraft) -> Iterator[tuple[str, str, Package]]:
    """Yield each package that the start needs, after the setting and the value that need it."""
    for setting, pattern, package in NEEDS:
        for value in _values(draft, setting):
            if re.fullmatch(pattern, value):
                yield setting, value, package
    paths = [(flag, draft.args.text(flag)) for flag in OWN_CODE]
    paths += [(CONNECTOR, each.module) for each in connectors_of(draft)]
    for setting, path in paths:
        module = str(path).partition(".")[0]
        if path and module.isidentifier() and module not in ("auto", "vllm"):
            yield setting, path, Package(module, (module,), "other code may add it to the path")


def check_packages(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse a start that needs an absent package. Only such a start asks the interpreter."""
    draft.files.require_container()
    needs = list(needed_packages(draft))
    program = programs.find_engine(draft.program[0], draft.env) if needs else None
    if program is None:
        return
    modules = tuple(module for _, _, package in needs for module in package.modules)
    # The launcher's changes to HOME take effect only at launch, so the user's variables are used.
    ask = partial(absent_modules, program, draft.request.env, modules)
    absent, topology = draft.files.read_once(("modules", *modules), ask), topology_of(draft)
    for setting, value, package in needs:
        if all(module in absent for module in package.modules):
            has_remote_workers = topology.is_front_end or (topology.ray and package != RAY)
            fails = (
                (release_of(draft).checked & loads_as_stock(draft))
                .unless(package.doubt, package.doubt or "")
                .unless(has_remote_workers, "the workers may run where it is installed")
            )
            asked = f"{setting} {value}".strip()
            message = f"{asked} needs the module {package.modules[0]}, which vLLM's Python lacks"
            fix = f"install `{package.name}` in the image, or start without that setting"
            yield error(codes.ENGINE_PACKAGE, message, fix, rests_on=fails, about=setting)
