"""Check that the installed llama-server can run at all, and supports this model and these flags."""

import re
from collections.abc import Iterator
from functools import partial

from entrypoint.core import codes
from entrypoint.core.certainty import Known, fact
from entrypoint.core.edits import Fix
from entrypoint.core.finding import Finding, error
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.arguments.paths import TLS
from entrypoint.engines.llama.install.facts import NEWEST_BUILD, install_on
from entrypoint.engines.llama.model.served_models import (
    caches_a_gguf,
    https_download,
    local_architecture,
)
from entrypoint.rules import platform_fixes

# Every supported build has these names. They need no search, and finding them in a library shows
# that the search works.
OLD_ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3moe", "gemma3", "bert", "gpt-oss", "phi3")
OLD_PROJECTORS = ("mlp", "ldpv2", "gemma3", "pixtral", "idefics3", "qwen2.5vl_merger")
OLD_PRE_TOKENIZERS = ("default", "llama-bpe", "qwen2", "gpt-2", "gpt-4o", "tekken", "smollm")
# For each kind of name, this gives the library to search and the names that it always has.
SEARCHES = {
    "pre-tokenizer": ("libllama", OLD_PRE_TOKENIZERS),
    "architecture": ("libllama", OLD_ARCHITECTURES),
    "projector type": ("libmtmd", OLD_PROJECTORS),
}
NEWER_BUILD = (
    "use a newer llama.cpp; if the GGUF was made for a fork or another program, use that instead"
)
# llama.cpp compiles these messages only into a build that lacks the feature. They are in
# common/http.h, in common/arg.cpp of builds that used libcurl, and in the server's own source.
NO_HTTPS_CLIENT = ("HTTPS is not supported", "built without CURL", "built without libcurl")
NO_HTTPS_SERVER = ("built without SSL support",)
DRIVER_LIBRARY = re.compile(r"libcuda\.so|libnvidia-")


def check_libraries(draft: LlamaDraft) -> Iterator[Finding]:
    load_error = install_on(draft.machine).load_error
    if load_error is None:
        return
    if DRIVER_LIBRARY.search(load_error):
        cause = "no NVIDIA driver was mounted"
        fix = Fix(platform_fixes.give_gpus(draft.machine), ", or use the CPU image")
    elif "cannot open" in load_error or "No such file" in load_error:
        cause = "a library is missing"
        fix = Fix("install it in the image, or add its folder to LD_LIBRARY_PATH")
    else:
        cause = "a library is not the version that it was built against"
        fix = Fix("use the base image that it was built on, and check LD_LIBRARY_PATH")
    message = f"llama-server cannot be loaded, because {cause}: {load_error}"
    yield error(
        codes.ENGINE_LIBRARY, message, fix, rests_on=fact("the dynamic loader reported the error")
    )


def check_features(draft: LlamaDraft) -> Iterator[Finding]:
    """Check that the build has the optional parts that the flags ask for."""
    draft.files.require_container()
    args, download, serves_tls = draft.args, https_download(draft), all(map(draft.args.text, TLS))
    if not (download or serves_tls or args.text("--rpc")):
        return
    from entrypoint.engines.llama.install.questions import build_says, lacks_rpc

    def lacking(name: str, feature: str, instead: str, lacks: Known) -> Finding:
        message = f"{name} needs {feature}, and this llama-server was built without that"
        fix = f"use a build that has it, or {instead}"
        version = install_on(draft.machine).version or 0
        lacks = lacks.unless(version > NEWEST_BUILD, f"build {version} was not checked")
        about = name if name.startswith("-") else None
        return error(codes.ENGINE_FEATURE, message, fix, rests_on=lacks, about=about)

    if download and not (lacks := build_says(draft, NO_HTTPS_CLIENT)).no:
        has_copy = args.has("--model") or draft.files.ask_storage(partial(caches_a_gguf, draft))
        lacks = lacks.unless(has_copy, "llama-server may use a copy that is already here")
        yield lacking(download, "HTTPS", "download the file yourself and pass its path", lacks)
    if serves_tls:
        yield lacking(TLS[0], "TLS", "let a proxy serve HTTPS", build_says(draft, NO_HTTPS_SERVER))
    if args.text("--rpc") and "--rpc" in args.grammar.spellings and lacks_rpc(draft):
        asked = fact("llama-server's own parser was asked")
        yield lacking("--rpc", "the RPC back end", "leave the flag out", asked)


def check_architecture(draft: LlamaDraft) -> Iterator[Finding]:
    """Check that the build knows the model's architecture, pre-tokenizer and projector types."""
    draft.files.require_container()
    model = draft.model
    if model is None:
        yield from _check_name(draft, "architecture", local_architecture(draft))
        return
    yield from _check_name(draft, "architecture", model.architecture)
    yield from _check_name(draft, "pre-tokenizer", model.pre_tokenizer)
    if model.draft:
        yield from _check_name(draft, "architecture", model.draft.architecture)
    for projector in model.projector_types:
        yield from _check_name(draft, "projector type", projector)


def _check_name(draft: LlamaDraft, kind: str, name: str | None) -> Iterator[Finding]:
    library, always = SEARCHES[kind]
    if not name or name in always or draft.args.has("--override-kv"):
        return
    from entrypoint.engines.llama.install.questions import library_lacks

    if library_lacks(draft, library, name, always):
        version = install_on(draft.machine).version
        build = f"llama-server {version}" if version else "this llama-server"
        message = f"{build} does not know the {kind} {name}"
        lacks = fact(f"{library} does not contain the name").unless(
            kind == "pre-tokenizer", "the compiler may have inlined the name, which hides it"
        )
        yield error(codes.MODEL_TOO_NEW, message, NEWER_BUILD, rests_on=lacks)
