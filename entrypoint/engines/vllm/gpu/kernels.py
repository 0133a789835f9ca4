"""Check that this build's kernels run on these GPUs, with this driver and these compilers."""

import re
from collections.abc import Iterator, Sequence

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, error, info, repair, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.gpu.devices import least_sm, on_these_gpus, used_gpus
from entrypoint.engines.vllm.gpu.precision import TURING
from entrypoint.engines.vllm.install import traits
from entrypoint.machine.facts import branch_of
from entrypoint.util.units import parse_boolean, parse_version

# A cubin is a kernel compiled for one GPU architecture, and PTX is portable intermediate code.
# From best to worst, a GPU runs a cubin for its own architecture, a cubin for an older member of
# its family, PTX that the driver compiles, or nothing.
OWN, FAMILY, PTX, NONE = range(4)
# No official build supports an older GPU, and CUDA 13 compiles only for Turing and later.
VOLTA = 70
JETSON_ORIN = 87  # Orin needs cubins for its own architecture.
# This is the first Linux driver branch for each CUDA release, from NVIDIA's release notes.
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
# CUDA's forward compatibility does not work on these cards.
CONSUMER_CARDS = re.compile("GeForce|TITAN", re.I)


def coverage(targets: Sequence[str], sm: int) -> tuple[int, str]:
    """Return the best kind of kernel that `targets` have for a GPU, and the target that has it.

    The kind is OWN, FAMILY, PTX or NONE. With NONE, the target is empty.
    """
    candidates = [(NONE, 0, "")]
    for target in targets:
        match = re.fullmatch(r"(sm|compute)_?(\d{2,3})([af]?)", target)
        if match is None or int(match[2]) > sm:
            continue
        arch, same_family = int(match[2]), int(match[2]) // 10 == sm // 10
        if arch != sm and (match[3] == "a" or (not same_family and (match[3] or match[1] == "sm"))):
            continue
        if match[1] == "compute":
            candidates.append((PTX, -arch, target))
        elif arch == sm or sm != JETSON_ORIN:
            candidates.append((OWN if arch == sm else FAMILY, -arch, target))
    kind, _, target = min(candidates)
    return kind, target


def check_kernels(draft: VllmDraft) -> Iterator[Finding]:
    """Check that both vLLM and torch have kernels for each GPU in use, and report the worse one."""
    install = release_of(draft).install
    builds = {
        name: targets
        for name, targets in (("vLLM", install.kernels), ("torch", install.torch_kernels))
        if targets
    }
    if not builds:
        yield from _check_without_kernels(draft)
    for sm in sorted({gpu.sm for gpu in used_gpus(draft) if gpu.sm}) if builds else ():
        (kind, target), name = max(
            ((coverage(targets, sm), name) for name, targets in builds.items()),
            key=lambda pair: pair[0][0],
        )
        built_for = f"{name} was built for {', '.join(builds[name])}"
        fix = f"use an image built for sm_{sm}, or another GPU"
        if kind == NONE:
            message = f"kernel coverage: no kernel runs on sm_{sm}; {built_for}"
            yield error(
                codes.GPU_KERNELS,
                message,
                fix,
                rests_on=on_these_gpus(draft).unless(
                    sm == JETSON_ORIN, "newer CUDA releases run other cubins on Orin"
                ),
            )
        elif kind == PTX:
            message = (
                f"kernel coverage: sm_{sm} has only PTX ({target}), which the driver compiles"
                f" slowly, or not at all; {built_for}"
            )
            yield warning(codes.GPU_KERNELS, message, fix)
        else:
            built = "it" if kind == OWN else f"{target}, an older GPU of its family"
            message = f"kernel coverage: sm_{sm} runs this build's kernels, compiled for {built}"
            yield info(codes.GPU_KERNELS, message)


def _runtime(draft: VllmDraft) -> tuple[int, ...]:
    """Return the major and minor CUDA version of this build, or the release's default if unread."""
    release = release_of(draft)
    default = (13, 0) if release.has(traits.CUDA_13).likely else (12, 0)
    return (parse_version(release.install.cuda or "") or default)[:2]


def _check_without_kernels(draft: VllmDraft) -> Iterator[Finding]:
    """Warn of a GPU too old for official builds, if this build's own kernels were not read."""
    sm = least_sm(draft)
    if sm is not None and sm < (TURING if _runtime(draft) >= (13, 0) else VOLTA):
        message = f"official builds of {release_of(draft)} have no kernels for sm_{sm}"
        yield warning(codes.GPU_KERNELS, message, f"use an image built for sm_{sm}, or another GPU")


def check_driver(draft: VllmDraft) -> Iterator[Finding]:
    """Check that the driver, or a forward-compatibility library, supports this build's CUDA."""
    machine, release = draft.machine, release_of(draft)
    branch = machine.driver_branch
    if branch is None or not used_gpus(draft):
        return
    runtime = _runtime(draft)
    by_branch = max(
        (cuda for cuda, first in FIRST_DRIVERS.items() if first <= branch), default=(10, 0)
    )
    supported = (parse_version(machine.cuda.driver_cuda or "") or by_branch)[:2]
    is_consumer = any(CONSUMER_CARDS.search(gpu.name or "") for gpu in used_gpus(draft))
    compat = branch_of(machine.cuda.compat)
    is_needless = is_consumer and supported[0] >= runtime[0]
    if compat is not None and (compat < branch or (compat > branch and is_needless)):
        yield from _drop_compat(draft)
        compat = None
    if supported >= runtime:
        return
    message = (
        f"driver {machine.driver} supports CUDA {supported[0]}.{supported[1]}, and this build uses"
        f" {runtime[0]}.{runtime[1]}"
    )
    needed = FIRST_DRIVERS.get((runtime[0], 0 if supported[0] < runtime[0] else runtime[1]))
    newer = f" to {needed} or later" if needed else ""
    if not is_consumer and (compat is not None or parse_boolean(draft.env.get(COMPATIBILITY, ""))):
        yield info(codes.GPU_DRIVER, f"{message}; the forward-compatibility library lets it run")
    elif supported[0] < runtime[0]:
        fix = Fix(f"update the driver{newer}, or use an image built for CUDA {supported[0]}")
        if not is_consumer:
            fix = Fix(fix, "; on a datacentre GPU, set ", SetEnv(COMPATIBILITY, "1"))
        built_for = fact("the build's CUDA runtime") if release.install.cuda else release.checked
        is_beyond_table = not machine.cuda.driver_cuda and branch > max(FIRST_DRIVERS.values())
        fails = built_for.unless(
            is_beyond_table, "the driver is newer than any that the launcher knows"
        )
        yield error(codes.GPU_DRIVER, message, fix, rests_on=fails, driver=branch, needed=needed)
    else:
        message += "; CUDA's minor versions are compatible, except for kernels that ship as PTX"
        advice = f"if a kernel fails with a PTX error, update the driver{newer}"
        yield info(codes.GPU_DRIVER, message, advice, driver=branch, needed=needed)


def _drop_compat(draft: VllmDraft) -> Iterator[Finding]:
    """Remove the folder of the forward-compatibility libcuda from LD_LIBRARY_PATH."""
    cuda, given = draft.machine.cuda, draft.env.get("LD_LIBRARY_PATH", "").split(":")
    if cuda.compat_folder in given:
        kept = ":".join(folder for folder in given if folder != cuda.compat_folder)
        yield repair(
            codes.GPU_COMPAT_LIBRARY,
            f"libcuda {cuda.compat} would be loaded instead of the one from driver"
            f" {draft.machine.driver}, and would fail with error 803 or 804",
            f"{cuda.compat_folder} is dropped from LD_LIBRARY_PATH",
            SetEnv("LD_LIBRARY_PATH", kept),
            rests_on=fact("the versions of the library and the driver"),
            about="LD_LIBRARY_PATH",
        )


def check_toolchain(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if the tools that compile kernels at run time are missing."""
    if draft.machine.cuda.home_exists is False:
        message = (
            f"CUDA_HOME={draft.env.get('CUDA_HOME')} is not a folder, so compiling kernels will"
            " fail"
        )
        yield warning(
            codes.GPU_TOOLCHAIN,
            message,
            Fix("set ", SetEnv("CUDA_HOME", "/usr/local/cuda"), ", or unset it"),
            about="CUDA_HOME",
        )
    if draft.machine.compilers.c is False and used_gpus(draft):
        message = "there is no C compiler, which Triton needs to launch its kernels"
        yield warning(codes.GPU_TOOLCHAIN, message, "install gcc in the image, or point CC at one")
