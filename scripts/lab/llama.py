"""llama.cpp builds from conda-forge."""

import asyncio
from pathlib import Path

import rattler

from lab.home import home, made_once, say

CURRENT, OLDEST = 9222, 6191


def conda_prefix(name: str, *specs: str) -> Path:
    async def install(prefix: Path) -> None:
        say(f"installing {', '.join(specs)} from conda-forge")
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=home() / "conda-packages")

    return made_once(name, lambda prefix: asyncio.run(install(prefix)))


def llama_prefix(build: int = CURRENT) -> Path:
    """The installation whose bin/ holds llama-server and its sibling tools."""
    return conda_prefix(f"llama-{build}", f"llama.cpp =={build} cpu*")


def software_gpus(count: int = 1) -> dict[str, str]:
    """Variables that give the current build Vulkan GPUs, drawn in software by lavapipe."""
    (driver,) = conda_prefix("lavapipe", "mesa-lavapipe").rglob("lvp_icd*.json")
    return {"VK_DRIVER_FILES": str(driver), "GGML_VK_VISIBLE_DEVICES": ",".join("0" * count)}
