"""AMD's GPUs are read from files that are laid out as the kernel's."""

import pytest

from entrypoint.machine.facts import Gpu
from entrypoint.machine.gpu import amdgpu
from entrypoint.util.units import GIB, MIB
from support.trees import tree

MI300X_BYTES = 196592 * MIB
CPU_NODE = {
    f"{amdgpu.NODES}/0/properties": "cpu_cores_count 96\nsimd_count 0\ngfx_target_version 0\n",
    f"{amdgpu.NODES}/0/mem_banks/0/properties": "heap_type 0\nsize_in_bytes 1081832243200\n",
    "dev/kfd": "",
}


def card(node, target=90402, size=MI300X_BYTES, whole=None, device=29857, given=True):
    minor = 120 + 8 * node
    folder, drm = f"{amdgpu.NODES}/{node}", f"sys/class/drm/renderD{minor}/device"
    files = {
        f"{folder}/properties": (
            f"cpu_cores_count 0\nsimd_count 1216\nmem_banks_count 1\ngfx_target_version {target}\n"
            f"vendor_id 4098\ndevice_id {device}\ndrm_render_minor {minor}\nlocal_mem_size 0\n"
            f"unique_id {0xA1B6D61638A86F00 + node}\n"
        ),
        f"{folder}/mem_banks/0/properties": f"heap_type 1\nsize_in_bytes {size}\nflags 0\n",
        f"{drm}/product_name": "AMD Instinct MI300X OAM\n",
        f"{drm}/mem_info_vram_total": f"{whole or size}\n",
        f"{drm}/mem_info_vram_used": f"{284 * MIB}\n",
    }
    return files | ({f"dev/dri/renderD{minor}": ""} if given else {})


def read(root, files):
    return amdgpu.read_gpus(tree(root, CPU_NODE | files)).gpus


def test_a_card_has_its_name_target_memory_and_uuid(tmp_path):
    assert read(tmp_path, card(1)) == (
        Gpu(
            "AMD Instinct MI300X OAM",
            total=MI300X_BYTES,
            free=MI300X_BYTES - 284 * MIB,
            uuid="GPU-a1b6d61638a86f01",
            gfx="gfx942",
        ),
    )


def test_a_container_has_only_the_cards_whose_devices_it_was_given_in_the_kernels_order(tmp_path):
    gpus = read(tmp_path, card(1, given=False) | card(10) | card(2))
    assert [gpu.uuid[-2:] for gpu in gpus] == ["02", "0a"]


def test_a_node_that_cannot_be_read_is_passed_over(tmp_path):
    (tmp_path / amdgpu.NODES / "1/properties").mkdir(parents=True)
    assert len(read(tmp_path, card(2))) == 1


@pytest.mark.parametrize(("target", "gfx"), [(90010, "gfx90a"), (120001, "gfx1201")])
def test_targets_are_spelt_as_rocm_spells_them(tmp_path, target, gfx):
    assert read(tmp_path, card(1, target))[0].gfx == gfx


def test_a_partition_has_its_own_size_and_an_unknown_free_amount(tmp_path):
    (gpu,) = read(tmp_path, card(1, size=24 * GIB, whole=MI300X_BYTES))
    assert (gpu.total, gpu.free) == (24 * GIB, None)


@pytest.mark.parametrize("kind", [{"target": 110501}, {"device": 0x74A0}])
def test_a_gpu_that_shares_the_hosts_memory_has_no_size(tmp_path, kind):
    (gpu,) = read(tmp_path, card(1, size=512 * MIB, **kind))
    assert (gpu.total, gpu.free) == (None, None)


@pytest.mark.parametrize(("device", "gpus"), [("null", ()), ("dxg", None), ("kfd", None)])
def test_no_device_is_no_gpu_and_no_topology_is_unknown(tmp_path, device, gpus):
    assert amdgpu.read_gpus(tree(tmp_path, {f"dev/{device}": ""})).gpus == gpus
