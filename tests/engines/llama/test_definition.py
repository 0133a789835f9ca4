"""Test which commands start llama-server."""

from lab.llama import llama_prefix
from lab.models import sparse_gguf
from lab.server import LAUNCHER
from support.llama_plans import stand_in
from support.planning import plan_json, run


def test_llama_serve_is_a_start(tmp_path):
    real = llama_prefix() / "bin/llama-server"
    env = stand_in(tmp_path, "llama", f'[ "$1" = serve ] && shift && exec {real} "$@"')
    planned = plan_json("llama", "serve", "-m", sparse_gguf("qwen3-0.6b"), env=env)
    assert planned["argv"][:3] == ["llama", "serve", "-m"]
    assert {"--ctx-size", "--cache-ram"} <= set(planned["argv"])


def test_the_images_link_passes_llamas_other_commands_on(tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/llama").symlink_to(LAUNCHER)
    path = stand_in(tmp_path, "llama", 'echo "real $*"')["PATH"]
    done = run("cli", "-p", "hi", env={"PATH": f"{tmp_path}/links:{path}"}, launcher="llama")
    assert (done.stdout, done.stderr) == ("real cli -p hi\n", "")
