"""Keep the code that a start compiles on a volume, so that the next start can reuse it."""

import posixpath
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from entrypoint.core import codes
from entrypoint.core.edits import Fix, LaunchTask, SetEnv
from entrypoint.core.finding import Finding, change, info, warning
from entrypoint.engines.vllm.arguments.defaults import on_cpu
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.cpu.compilation import is_eager
from entrypoint.engines.vllm.cpu.memory import NEW_BYTECODE
from entrypoint.engines.vllm.startup import cache_folders
from entrypoint.engines.vllm.startup.cache_space import spare_when_serving
from entrypoint.machine import folders
from entrypoint.rules.identity import home_folder
from entrypoint.util.units import human

BYTECODE_VARIABLE = "PYTHONPYCACHEPREFIX"
# This maps each cache's variable to its folder on the volume.
CACHE_FOLDERS = {
    "VLLM_CACHE_ROOT": "vllm",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "CUDA_CACHE_PATH": "cuda",
}
USE_A_VOLUME = Fix(
    "mount a volume that outlives the container, and set ", SetEnv("PREFLIGHT_CACHE", "/cache")
)


def _folder_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.+]+", "-", text.lower()).strip("-")


def _build_name(draft: VllmDraft) -> str:
    """Return a folder name for this vLLM build and UID.

    The UID is part of it, because a folder that one user made is closed to another.
    """
    install = release_of(draft).install
    return _folder_name(
        f"vllm {install.version or ''} {install.build or ''} uid {draft.machine.identity.uid}"
    )


def _device_name(draft: VllmDraft) -> str | None:
    """Return a folder name for this kind of CPU or GPU, or None if the GPUs are unknown."""
    if on_cpu(draft):  # Compiled code uses every instruction that this CPU has.
        flags = " ".join(sorted(draft.machine.cpu.flags or ()))
        return f"cpu-{zlib.crc32(flags.encode()):08x}"
    kinds = {f"{gpu.name or ''} {gpu.capability or ''}" for gpu in draft.machine.gpus or ()}
    return _folder_name(" + ".join(sorted(kinds))) or None


def _loads_compiled_code(draft: VllmDraft) -> bool:
    """Return whether the start loads compiled code. On a GPU, even an eager one has Triton's."""
    return not (on_cpu(draft) and is_eager(draft))


def _why_unusable(draft: VllmDraft, folder: str) -> str | None:
    """Return why the folder cannot hold a cache, such as "is mounted noexec", or else None."""
    identity = draft.machine.identity
    if identity.can_write(folder) is False:
        return "cannot be written"
    if identity.is_no_exec(folder) and _loads_compiled_code(draft):
        return "is mounted noexec"
    if identity.tried_for(folder) in (identity.full or ()):
        return f"has less than {human(folders.ROOM_FOR_CACHES)} free"
    is_in_memory = identity.tried_for(folder) in (identity.in_memory or ())
    if is_in_memory and spare_when_serving(draft) < NEW_BYTECODE:
        return "is backed by memory, and this start has none to spare"
    return None


def _usable_volume(draft: VllmDraft) -> str | None:
    """Return the folder in PREFLIGHT_CACHE, or None if it is unset or unusable."""
    volume = draft.request.settings.cache
    return None if volume is None or _why_unusable(draft, volume) else volume


def _vllm_root(draft: VllmDraft) -> str:
    return folders.cache_folders(draft.env, home_folder(draft))["VLLM_CACHE_ROOT"]


def keep_compiled_code(draft: VllmDraft) -> Iterator[Finding]:
    """Point each compile cache that the user has not placed at the PREFLIGHT_CACHE volume."""
    volume, device = draft.request.settings.cache, _device_name(draft)
    if volume is None:
        return
    if problem := _why_unusable(draft, volume):
        message = f"PREFLIGHT_CACHE={volume} {problem}, so this start does not use it"
        fix = "mount it from a disk with free space, writable for this UID (in a pod, with fsGroup)"
        yield warning(codes.CACHE_UNUSABLE, message, fix, about="PREFLIGHT_CACHE")
        return
    if device is None:
        yield info(codes.CACHE_KEPT, "the kind of GPU is unknown, so its compiled code is not kept")
        return
    folder = folders.kept_folder(volume, _build_name(draft), device)
    staying = [
        name for name in CACHE_FOLDERS if draft.env.get(name) or _would_hide_kernels(draft, name)
    ]
    moved = {
        name: posixpath.join(folder, subfolder)
        for name, subfolder in CACHE_FOLDERS.items()
        if name not in staying
    }
    if not moved:
        return
    message = f"{', '.join(moved)} are below {folder}"
    if staying:
        message += f"; {', '.join(staying)} stay as they are"
    tidy = partial(
        cache_folders.tidy_compiled_code, tuple(moved.values()), moved.get("VLLM_CACHE_ROOT")
    )
    settings = [SetEnv(name, path) for name, path in moved.items()]
    task = LaunchTask(f"use {folder}", tidy, tuple(moved))
    yield change(codes.CACHE_KEPT, message, *settings, task, about=[*moved, *staying])


def _would_hide_kernels(draft: VllmDraft, variable: str) -> bool:
    """Return whether moving this cache would hide FlashInfer kernels that the image provides.

    Some images download those kernels below HOME when they are built.
    """
    kernels = posixpath.join(
        folders.flashinfer_workspace(home_folder(draft)), folders.DOWNLOADED_KERNELS
    )
    return variable.startswith("FLASHINFER") and kernels in draft.machine.identity.readable


def check_executable(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if vLLM would compile code into a folder on a noexec mount."""
    identity, caches = draft.machine.identity, folders.cache_folders(draft.env, home_folder(draft))
    names = ("VLLM_CACHE_ROOT",) if on_cpu(draft) else ("TRITON_CACHE_DIR", "VLLM_CACHE_ROOT")
    blocked = next(filter(identity.is_no_exec, (caches[name] for name in names)), None)
    if blocked and _loads_compiled_code(draft):
        message = f"{blocked} is on a noexec mount, so vLLM cannot load what it compiles there"
        fix = Fix("mount it with the option `exec`, as in `--tmpfs /tmp:exec`, or ", USE_A_VOLUME)
        yield warning(codes.IDENTITY_NOEXEC, message, fix)


def provide_bytecode(draft: VllmDraft) -> Iterator[Finding]:
    """Keep vLLM's bytecode on the cache volume if the image has none.

    Bytecode takes over 100 MiB, so it goes only to a volume that the user named for caches.
    """
    install, volume = release_of(draft).install, _usable_volume(draft)
    is_chosen = any(map(draft.env.get, (BYTECODE_VARIABLE, "PYTHONDONTWRITEBYTECODE")))
    if install.bytecode is not False or is_chosen:
        return
    if volume:
        folder = posixpath.join(volume, _build_name(draft), "bytecode")
        setting = SetEnv(BYTECODE_VARIABLE, folder)
        tidy = LaunchTask(
            f"use {folder}", partial(cache_folders.tidy_bytecode, folder), (BYTECODE_VARIABLE,)
        )
        message = f"{setting}: vLLM has no bytecode, so what Python compiles is kept there"
        yield change(codes.CACHE_BYTECODE, message, setting, tidy, about=BYTECODE_VARIABLE)
    elif not install.writable:
        message = "vLLM has no bytecode, so each of its processes compiles thousands of modules"
        fix = Fix("run `llm-entrypoint prepare` when the image is built, or ", USE_A_VOLUME)
        yield info(codes.CACHE_BYTECODE, message, fix)


def provide_model_infos(draft: VllmDraft) -> Iterator[Finding]:
    """Copy what `prepare` saved about the model's class into vLLM's cache.

    vLLM would otherwise start a process to inspect the class. Only this start's classes are copied,
    because all of them would take over a megabyte.
    """
    prepared, root, model = release_of(draft).install.model_infos, _vllm_root(draft), draft.model
    if prepared and model and draft.machine.identity.can_write(root):
        architectures = [each.architecture for each in (model, model.drafter) if each]
        copy = partial(cache_folders.copy_model_infos, prepared, architectures, root)
        message = f"the prepared model info is copied to {root}, which saves vLLM a process"
        yield replace(
            info(codes.CACHE_MODEL_INFOS, message), changes=(LaunchTask(f"fill {root}", copy),)
        )


def describe_cold_compilation(draft: VllmDraft) -> Iterator[Finding]:
    """Say that the start will be slow if vLLM's cache holds no compiled model."""
    root, is_probed = _vllm_root(draft), release_of(draft).install.build is not None
    compiles = not (is_eager(draft) if on_cpu(draft) else draft.args.switch("--enforce-eager"))
    is_warm = posixpath.join(root, folders.COMPILED_GRAPHS) in draft.machine.identity.readable
    if not is_probed or not compiles or is_warm:
        return
    message = f"this start compiles the model from scratch, which can take minutes; {root} keeps"
    if (volume := _usable_volume(draft)) and root.startswith(volume):
        yield info(codes.CACHE_COLD, f"{message} the result for the next start")
    else:
        yield info(
            codes.CACHE_COLD, f"{message} the result only if it is on a volume", USE_A_VOLUME
        )
