"""Make the guest's two disks.

The system disk is kept between runs. The other holds this run's images, model and keys.
"""

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab import images
from lab.cluster.control_plane import VERSION, program
from lab.cluster.processes import output_of
from lab.home import home, made_once, say

GUEST_FILES = Path(__file__).with_name("guest")
# This image holds a pod's namespaces open. containerd.toml names it too.
PAUSE = "lab.invalid/pause:1"
SUITE = "trixie"
PACKAGES = (
    "linux-image-cloud-amd64,base-files,dash,coreutils,grep,mount,kmod,liblzma5,iproute2,tini,"
    "dropbear-bin,busybox-static,curl,containerd,runc,containernetworking-plugins"
)


def system() -> Path:
    """Return a folder with the guest's kernel (`vmlinuz`) and system disk (`disk.img`)."""
    recipe = f"{SUITE}{PACKAGES}{VERSION}{(GUEST_FILES / 'init').read_text()}"
    return made_once(f"guest-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}", _make_system)


def _make_system(folder: Path) -> None:
    say(f"making the guest's system from Debian {SUITE}")
    folder.mkdir()
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        root = Path(scratch, "root")
        # Packages are only unpacked, so that none of their scripts can start a daemon on this host.
        options = ["--quiet", "--variant=extract", f"--include={PACKAGES}"]
        options += ['--aptopt=Acquire::Check-Valid-Until "false"']  # a mirror may be a snapshot
        output_of("mmdebstrap", *options, SUITE, root)
        (kernel,) = root.glob("boot/vmlinuz-*")
        output_of("chroot", root, "/usr/sbin/depmod", kernel.name.removeprefix("vmlinuz-"))
        shutil.move(kernel, folder / "vmlinuz")
        shutil.copy(GUEST_FILES / "init", root)
        shutil.copy(program("kubelet"), root / "usr/bin")
        (root / "usr/lib/pause").mkdir()
        shutil.move(root / "usr/bin/busybox", root / "usr/lib/pause")
        make_disk(root, folder / "disk.img")


def make_disk(tree: Path, disk: Path) -> None:
    """Write `tree` to a sparse ext4 image, so large that the kubelet sees no disk pressure."""
    output_of("mke2fs", "-qt", "ext4", "-O", "^has_journal", "-d", tree, disk, "10G")


def add_images(tree: Path, local_by_name: Mapping[str, str]) -> None:
    """Export each image's files to trees/, and write `images.tar`, which names them for containerd.

    Hashing and unpacking real layers takes too long under emulation. So an image's one layer holds
    only a marker, and guest/start-node mounts the image's files over that layer.
    """
    settings = {}
    for number, (name, local) in enumerate(local_by_name.items()):
        _export(local, tree / "trees" / str(number))
        settings[name] = json.loads(images.cli("image", "inspect", local))[0]["Config"]
    (tree / "trees" / str(len(settings))).symlink_to("/usr/lib/pause")
    settings[PAUSE] = {"Entrypoint": ["/busybox", "sleep", "inf"]}
    (tree / "images.tar").write_bytes(_marker_images(settings))


def _marker_images(settings_by_name: Mapping[str, dict[str, Any]]) -> bytes:
    """Return an archive, in the format of `docker save`, of images that hold only a marker."""
    files, manifest = {}, []
    for number, (name, settings) in enumerate(settings_by_name.items()):
        layer_file, config_file = f"{number}.tar", f"{number}.json"
        layer = _archive({f"tree-{number}": b""})
        layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
        config = {"os": "linux", "architecture": "amd64", "config": settings, "rootfs": layers}
        files |= {layer_file: layer, config_file: json.dumps(config).encode()}
        manifest.append({"Config": config_file, "RepoTags": [name], "Layers": [layer_file]})
    return _archive(files | {"manifest.json": json.dumps(manifest).encode()})


def _export(image: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    tar = folder.with_suffix(".tar")
    container = images.cli("create", image).strip()
    try:
        images.cli("export", "--output", tar, container)
    finally:
        images.cli("rm", container)
    output_of("tar", "--numeric-owner", "-xf", tar, "-C", folder)
    tar.unlink()


def _archive(files: Mapping[str, bytes]) -> bytes:
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return whole.getvalue()
