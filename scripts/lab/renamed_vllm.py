"""Make copies of the official wheel's package in which one name is changed throughout."""

import os
import re
import shutil
from pathlib import Path

from lab.home import made_once
from lab.vllm import CUDA_CURRENT, cuda_prefix


def renamed_site(name: str, keeps_old_in: str | None = None) -> Path:
    """Return a folder for PYTHONPATH. The file `keeps_old_in` keeps an unused static method."""

    def make(site: Path) -> None:
        (original,) = cuda_prefix().glob("lib/python*/site-packages/vllm")
        shutil.copytree(original, site / "vllm", copy_function=os.link)
        for path in site.rglob("*.py"):
            text = path.read_text()
            changed = re.sub(rf"\b{name}\b", f"{name}_v2", text)
            if keeps_old_in and path.match(keeps_old_in):
                unused = rf"\1def {name}(): ...\n\n\1@staticmethod\n\g<0>"
                changed = re.sub(rf"(?m)^( +)def {name}_v2\(", unused, changed)
            if changed != text:
                path.unlink()  # The file is a hard link, so writing would change the original.
                path.write_text(changed)

    kind = "bypassed" if keeps_old_in else "renamed"
    return made_once(f"vllm-cuda-{CUDA_CURRENT}-{kind}-{name}", make)
