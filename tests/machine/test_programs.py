"""A link to the launcher is never taken for the engine."""

from entrypoint.machine.programs import find_engine
from lab.server import LAUNCHER
from support.planning import run
from support.recorder import recorded
from support.trees import program


def test_a_link_to_the_launchers_binary_is_not_the_engine(bundle, tmp_path):
    program(bundle / "bin/llm-entrypoint", "\x7fELF")
    engine = program(tmp_path / "bin/vllm", "#!/usr/bin/python3")
    assert find_engine("vllm", {"PATH": f"{bundle}/links:{engine.parent}"}) == str(engine)


def test_a_link_to_the_launcher_first_on_path_does_not_recurse(model_args, recorder_env, tmp_path):
    (tmp_path / "llama-server").symlink_to(LAUNCHER)
    result = run(
        *model_args,
        env={"PATH": f"{tmp_path}:{recorder_env['PATH']}"},
        launcher=tmp_path / "llama-server",
    )
    assert recorded(result, "arg")[:2] == model_args
    assert result.stderr.count("exec:") == 1
