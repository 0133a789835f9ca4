"""Pin the image's packages and the wheel's build tools, with hashes: `python -m lab.pins`."""

import asyncio
import subprocess
from pathlib import Path

from lab.llama import conda_prefix

ROOT = Path(__file__).parents[2]
PINS = ROOT / "scripts/image"
HEADER = "# Written by `python -m lab.pins`.\n"
# From Python 3.13, TLS rejects many corporate certificates that an engine on 3.12 accepts.
PYTHON = "3.12"
OLDEST_GLIBC = "2.28"  # the version in UBI 8
PROGRAMS = {
    "linux-64": (f"python {PYTHON}.* *_cpython", "gperftools"),
    "linux-aarch64": (f"python {PYTHON}.* *_cpython",),
}
# These are the dependencies of PROGRAMS that runtime.sh copies, and libexpat, which pip needs.
LIBRARIES = ("ca-certificates", "libexpat", "libffi", "libgcc", "libzlib", "openssl")
# A start never imports these packages, so the image leaves them out. huggingface_hub needs those in
# FOR_THE_HUB only to download whole files and for its command line.
FOR_GGUF = ("gguf", "numpy", "requests", "certifi", "urllib3")
FOR_THE_HUB = ("hf-xet", "fsspec", "click")


async def conda_pins(platform: str) -> list[str]:
    import rattler  # The tests are collected without it.

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__glibc", OLDEST_GLIBC), ("__unix", "0"))
    ]
    records = await rattler.solve(
        ["conda-forge"], PROGRAMS[platform], platforms=[platform, "noarch"], virtual_packages=system
    )
    wanted = {spec.split()[0] for spec in PROGRAMS[platform] + LIBRARIES}
    return [
        f"{record.sha256.hex()}  {record.subdir}/{record.file_name}\n"
        for record in records
        if record.name.normalized in wanted
    ]


def python_pins(*arguments: str, requirements: str = "") -> str:
    command = [conda_prefix("uv", "uv") / "bin/uv", "pip", "compile", "--quiet", *arguments]
    command += ["--generate-hashes", "--no-annotate", "--no-header", "--only-binary=:all:"]
    command += [f"--python-version={PYTHON}", "--python-platform=x86_64-manylinux_2_28"]
    return HEADER + subprocess.check_output(command, cwd=ROOT, input=requirements, text=True)


def main() -> None:
    lines = {line for platform in PROGRAMS for line in asyncio.run(conda_pins(platform))}
    by_file = sorted(lines, key=lambda line: line.split()[1])
    (PINS / "conda.txt").write_text(HEADER + "".join(by_file))
    left_out = (f"--no-emit-package={name}" for name in FOR_GGUF + FOR_THE_HUB)
    (PINS / "requirements.txt").write_text(python_pins("pyproject.toml", *left_out))
    (ROOT / ".github/build-requirements.txt").write_text(python_pins("-", requirements="hatchling"))


if __name__ == "__main__":
    main()
