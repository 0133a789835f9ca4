"""Provide the files that flags name."""

import pytest


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "adapter").mkdir()
    for name in ("chat.jinja", "tls.pem", "plugin.py", "adapter/adapter_config.json"):
        (folder / name).write_text("{}")
    (folder / "dangling").symlink_to("/absent")
    return folder
