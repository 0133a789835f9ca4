"""Whether this build's kernels run on these GPUs under this driver."""

import re
from collections.abc import Iterator, Sequence

from entrypoint.engines.vllm.gpu.devices import has_mixed_order, used_gpus
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, SetEnv, change, error, info, warning
from entrypoint.units import parse_boolean, parse_version

OWN, FAMILY, PTX, NONE = range(4)
JETSON_ORIN = 87  # needs cubins of its own
# The first Linux driver branch for each CUDA release, from NVIDIA's release notes.
FIRST_DRIVERS = {
    (11, 0): 450,
    (12, 0): 525,
    (12, 1): 530,
    (12, 2): 535,
    (12, 3): 545,
    (12, 4): 550,
    (12, 5): 555,
    (12, 6): 560,
    (12, 8): 570,
    (12, 9): 575,
    (13, 0): 580,
    (13, 1): 590,
}
COMPATIBILITY = "VLLM_ENABLE_CUDA_COMPATIBILITY"
CONSUMER_CARDS = re.compile("GeForce|TITAN", re.I)  # forward compatibility refuses them


def coverage(targets: Sequence[str], sm: int) -> tuple[int, str]:
    """How a GPU is best covered, and by which target."""
    found = [(NONE, 0, "")]
    for target in targets:
        match = re.fullmatch(r"(sm|compute)_?(\d{2,3})([af]?)", target)
        if match is None or int(match[2]) > sm:
            continue
        arch, same_family = int(match[2]), int(match[2]) // 10 == sm // 10
        if arch != sm and (match[3] == "a" or (not same_family and (match[3] or match[1] == "sm"))):
            continue
        if match[1] == "compute":
            found.append((PTX, -arch, target))
        elif arch == sm or sm != JETSON_ORIN:
            found.append((OWN if arch == sm else FAMILY, -arch, target))
    kind, _, target = min(found)
    return kind, target


def check_kernels(draft: VllmDraft) -> Iterator[Finding]:
    install = release_of(draft).install
    builds = {
        name: targets
        for name, targets in (("vLLM", install.kernels), ("torch", install.torch_kernels))
        if targets
    }
    for sm in sorted({gpu.sm for gpu in used_gpus(draft) if gpu.sm}) if builds else ():
        (kind, target), name = max(
            ((coverage(targets, sm), name) for name, targets in builds.items()),
            key=lambda pair: pair[0][0],
        )
        has = f"{name} has {', '.join(builds[name])}"
        fix = f"use an image built for sm_{sm}, or another GPU"
        if kind == NONE:
            message = f"kernel coverage: nothing runs on sm_{sm}; {has}"
            yield error(
                "gpu.kernels",
                message,
                fix,
                certain=sm != JETSON_ORIN and not has_mixed_order(draft),
            )
        elif kind == PTX:
            message = (
                f"kernel coverage: sm_{sm} has only PTX ({target}), which the driver compiles"
                f" slowly, or not at all; {has}"
            )
            yield warning("gpu.kernels", message, fix)
        else:
            how = (
                "its own cubin"
                if kind == OWN
                else f"a cubin of its family ({target}) rather than its own"
            )
            yield info("gpu.kernels", f"kernel coverage: sm_{sm} is covered, by {how}")


def _driver_branch(version: str | None) -> int | None:
    return int(version.partition(".")[0]) if version and version[0].isdigit() else None


def check_driver(draft: VllmDraft) -> Iterator[Finding]:
    machine, release, branch = (
        draft.machine,
        release_of(draft),
        _driver_branch(draft.machine.driver),
    )
    if branch is None or not used_gpus(draft):
        return
    runtime = (
        parse_version(release.install.cuda or "") or (13 if release.has("cuda-13") else 12, 0)
    )[:2]
    supported: tuple[int, ...] = max(
        (cuda for cuda, first in FIRST_DRIVERS.items() if first <= branch), default=(10, 0)
    )
    supported = (parse_version(machine.cuda.driver_cuda or "") or supported)[:2]
    is_consumer = any(CONSUMER_CARDS.search(gpu.name or "") for gpu in used_gpus(draft))
    compat = _driver_branch(machine.cuda.compat)
    if (
        compat is not None
        and compat != branch
        and (compat < branch or (is_consumer and supported[0] >= runtime[0]))
    ):
        folders = [
            f
            for f in draft.env.get("LD_LIBRARY_PATH", "").split(":")
            if f != machine.cuda.compat_folder
        ]
        message = (
            f"dropped {machine.cuda.compat_folder} from LD_LIBRARY_PATH: its libcuda"
            f" {machine.cuda.compat} would hide driver {machine.driver}'s, and fail with error 803"
            " or 804"
        )
        if ":".join(folders) != draft.env.get("LD_LIBRARY_PATH", ""):
            yield change(
                "gpu.compat-library", message, SetEnv("LD_LIBRARY_PATH", ":".join(folders))
            )
        compat = None
    if supported >= runtime:
        return
    message = (
        f"driver {machine.driver} runs CUDA {supported[0]}.{supported[1]}, and this build needs"
        f" {runtime[0]}.{runtime[1]}"
    )
    needed = FIRST_DRIVERS.get(
        (runtime[0], 0) if supported[0] < runtime[0] else (runtime[0], runtime[1])
    )
    fix = (
        f"update the driver{f' to {needed} or later' if needed else ''}, or use an image built for"
        f" CUDA {supported[0]}"
    )
    forward = not is_consumer and (
        compat is not None or parse_boolean(draft.env.get(COMPATIBILITY, ""))
    )
    if forward:
        yield info("gpu.driver", f"{message}; forward compatibility is on")
    elif supported[0] < runtime[0]:
        yield error(
            "gpu.driver",
            message,
            fix + ("" if is_consumer else f"; on a datacentre GPU, set `{COMPATIBILITY}=1`"),
        )
    else:
        yield warning(
            "gpu.driver", f"{message}; most models run, but kernels that ship as PTX fail", fix
        )


def check_toolchain(draft: VllmDraft) -> Iterator[Finding]:
    if draft.machine.cuda.home_exists is False:
        message = (
            f"CUDA_HOME={draft.env.get('CUDA_HOME')} is not a folder, so compiling kernels will"
            " fail"
        )
        yield warning("gpu.toolchain", message, "set `CUDA_HOME=/usr/local/cuda`, or unset it")
    if draft.machine.compilers.c is False and used_gpus(draft):
        message = "there is no C compiler, which Triton needs to launch its kernels"
        yield warning("gpu.toolchain", message, "install gcc in the image, or point CC at one")
