"""Test how llama-server's version, help and devices are read."""

import pytest

from entrypoint.engines.llama.install.probe import parse_devices, parse_help, parse_version


def test_integrated_gpus_are_told_by_their_names():
    cards = {
        "Intel(R) UHD Graphics 770 (ADL-S GT1)": True,
        "Intel(R) Iris(R) Xe Graphics (TGL GT2)": True,
        "AMD Radeon Graphics (RADV RAPHAEL_MENDOCINO)": True,
        "AMD Radeon 780M Graphics (RADV PHOENIX)": True,
        "Intel(R) Arc(tm) A770 Graphics (DG2)": False,
        "AMD Radeon RX 7900 XT (RADV NAVI31)": False,
        "NVIDIA GeForce RTX 3060": False,
    }
    listing = "".join(f"\n  Vulkan0: {name} (8192 MiB, 8000 MiB free)" for name in cards)
    devices = parse_devices(f"Available devices:{listing}")
    assert [device.unified for device in devices] == list(cards.values())


@pytest.mark.parametrize(
    ("line", "build"),
    [
        ("version: 0.7.0 (build 11669, commit Debian)", 11669),
        ("load_backend: loaded\nversion: 9439 (47f6423ed)\nbuilt with GNU 16.1.1", 9439),
        ("version: 1 (3c585b3)", None),
        ("", None),
    ],
)
def test_the_version_line(line, build):
    assert parse_version(line) == build


def test_a_log_line_inside_the_help_is_passed_over():
    line = "0.00.001.966 I using config file: /etc/llama.cpp/config.ini\n"
    assert parse_help(f"-c,    --ctx-{line}size N     size (default: 0)") == (
        "-c --ctx-size | N |  | 0",
    )
