"""An error counts only if the pretence cannot have caused it."""

import pytest

from entrypoint.engines.vllm.rehearsal.inside.failure import OUR_FOLDER, describe

VLLM = "/usr/lib/python3.14/site-packages/vllm/worker.py"


class Tensor:
    name_in_checkpoint = "model.norm.weight"


def described(code, stage, file=VLLM, **names):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        exec(compile(code, file, "exec"), names)
    return describe(raised.value, stage)


def function_in(file, code, name="f"):
    names = {}
    exec(compile(f"def {name}(*args):\n    {code}", file, "exec"), names)
    return names[name]


@pytest.mark.parametrize(
    ("code", "stage"),
    [
        ("raise ValueError('Unknown RoPE scaling type yran')", "model"),
        ("{}['rope_theta']", "config"),
        ("assert 9 % 2 == 0", "model"),
        ("raise ValueError('No available memory for the cache blocks')", "kv"),
        ("raise OSError('meta-llama/Meta-Llama-3-8B has no metadata in /data/meta')", "tokenizer"),
    ],
)
def test_the_engines_own_error_counts(code, stage):
    assert described(code, stage)["doubt"] is None


@pytest.mark.parametrize(
    ("code", "stage"),
    [
        ("raise ValueError('Expected a CUDA tensor, but got meta')", "model"),
        ("raise RuntimeError('Found no NVIDIA driver on your system')", "config"),
        ("raise TypeError('cannot compare MagicMock and int')", "frontend"),
        ("raise OSError(28, 'No space left on device')", "tokenizer"),
        ("raise ValueError('no backend') from OSError('libcuda.so.1: no such file')", "model"),
        ("None.shape", "model"),  # A skipped kernel returns None.
        ("assert False", "kv"),  # It may miss what repacking would have set.
        ("[][0]", "frontend"),
        ("DeepEPLLPrepareAndFinalize()", "model"),
        ("raise RuntimeError('Old-style modular kernel not supported.')", "worker"),
        ("raise RuntimeError('Failed to bind to address [::]:8000')", "frontend"),
    ],
)
def test_an_error_that_the_pretence_may_explain_is_in_doubt(code, stage):
    assert described(code, stage)["doubt"]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("/opt/site-packages/triton/runtime/build.py", "f"),
        ("/opt/site-packages/torch/_refs/__init__.py", "f"),
        (f"{OUR_FOLDER}/executor.py", "f"),
        (VLLM, "profile_run"),
    ],
)
def test_an_error_is_in_doubt_by_where_it_comes_from(file, name):
    failing = function_in(file, "raise ValueError('not supported')", name)
    assert described("f()", "model", f=failing)["doubt"]


def test_torchs_error_about_a_checkpoints_tensor_counts_and_names_it():
    narrow = function_in("/opt/site-packages/torch/_refs.py", "raise RuntimeError('exceeds size')")
    failure = described("f(loaded_weight)", "tensors", f=narrow, loaded_weight=Tensor())
    assert (failure["doubt"], failure["tensor"]) == (None, "model.norm.weight")
    assert failure["place"] == "vllm/worker.py:1"
