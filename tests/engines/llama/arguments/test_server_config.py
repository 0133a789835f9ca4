"""Test how the model file's llama_server_config becomes flags, as docs/settings.md describes."""

import pytest

from support.llama import sized


@pytest.fixture
def configured(tmp_path):
    def planned(settings, *flags):
        (tmp_path / "m.yaml").write_text(f"llama_server_config: {{{settings}}}")
        return sized("qwen3-0.6b", "64Gi", *flags, PREFLIGHT_CONFIG=tmp_path / "m.yaml")

    return planned


@pytest.mark.parametrize(
    ("settings", "flags", "total", "slots"),
    [
        ("n_ctx: 2048", [], "2048", "1"),
        ("n_ctx: 2048, parallel: 3", [], "6144", "3"),
        ("n_ctx: 2048, parallel: 3", ["--parallel", 2], "4096", "2"),
    ],
)
def test_n_ctx_is_for_each_slot(configured, settings, flags, total, slots):
    planned = configured(settings, *flags)
    assert (planned.value("--ctx-size"), planned.value("--parallel")) == (total, slots)


@pytest.mark.parametrize(
    ("key", "value", "flag"),
    [
        ("n_batch", "1024", "--batch-size"),
        ("cache_reuse", "256", "--cache-reuse"),
        ("cache_ram_mib", "512", "--cache-ram"),
        ("chat_template", "chatml", "--chat-template"),
        ("chat_template", "/templates/chat.jinja", "--chat-template-file"),
    ],
)
def test_a_key_becomes_its_flag(configured, key, value, flag):
    assert configured(f"{key}: {value}").value(flag) == value


def test_the_users_template_wins_over_a_template_file(configured):
    planned = configured("chat_template: /templates/chat.jinja", "--chat-template", "chatml")
    assert "--chat-template-file" not in planned.argv
