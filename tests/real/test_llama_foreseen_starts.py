"""What we foresee of llama-server, it really does; and each near miss really serves."""

import shutil

import gguf
import pytest

from lab.home import locked
from lab.llama import OLDEST, PREVIOUS, llama_prefix
from lab.models import sparse_gguf, sparse_projector
from lab.server import SYSTEM_PATH
from lab.sparse_gguf import make_gguf, write_sparse
from support.llama import FILE_FAULTS, VALUE_FAULTS, llama_env, named_files
from support.planning import plan_json, run
from support.starts import failure_of

pytestmark = [pytest.mark.llama, pytest.mark.slow]

SMALL = ["-c", "256", "--no-warmup"]


@pytest.fixture(scope="module", autouse=True)
def alone():
    with locked("engine"):
        yield


def bare_failure(*args, build=None):
    return failure_of(["llama-server", *SMALL, *args], llama_env(build))


def refusals(*args, build=None, **env):
    findings = plan_json(*SMALL, *args, env=llama_env(build, **env))["findings"]
    return [finding["code"] for finding in findings if finding["level"] == "error"]


@pytest.mark.usefixtures("current_llama")
@pytest.mark.parametrize(
    ("code", "faulty", "near_miss"), [*VALUE_FAULTS, *(("args.path", *f) for f in FILE_FAULTS)]
)
def test_we_refuse_what_fails_and_launch_what_serves(code, faulty, near_miss, tmp_path):
    def words(flags):
        return ["-m", sparse_gguf("qwen2"), *flags.replace("DIR", named_files(tmp_path)).split()]

    assert bare_failure(*words(faulty))
    assert refusals(*words(faulty)) == [code]
    assert bare_failure(*words(near_miss)) is None
    assert refusals(*words(near_miss)) == []


def test_the_engines_parser_overrules_our_table():
    model = sparse_gguf("qwen2")
    assert bare_failure("-m", model, "--parallel", 0, build=OLDEST)  # but only after parsing it
    assert refusals("-m", model, "--parallel", 0, build=OLDEST) == []


def of_architecture(name, folder):
    write_sparse(folder / "model.gguf", {"general.architecture": name}, [])
    return folder / "model.gguf"


@pytest.mark.parametrize(
    ("name", "build", "is_known"),
    [("next9", None, False), ("qwen35", OLDEST, False), ("qwen35", PREVIOUS, True)],
)
def test_an_architecture_is_refused_where_the_build_lacks_it(name, build, is_known, tmp_path):
    model = of_architecture(name, tmp_path)
    assert ("unknown model architecture" in bare_failure("-m", model, build=build)) != is_known
    assert ("model.too-new" in refusals("-m", model, build=build)) != is_known


def test_every_architecture_is_judged_as_the_oldest_build_judges_it(tmp_path):
    for name in gguf.MODEL_ARCH_NAMES.values():
        model = of_architecture(name, tmp_path)
        is_unknown = "unknown model architecture" in bare_failure("-m", model, build=OLDEST)
        if "model.too-new" in refusals("-m", model, build=OLDEST):
            assert is_unknown, name


def test_a_projector_is_refused_where_the_build_lacks_its_type(tmp_path):
    model, known, new = sparse_gguf("qwen2"), sparse_projector("siglip-896"), tmp_path / "new.gguf"
    keys = {"general.architecture": "clip", "clip.has_vision_encoder": True}
    write_sparse(new, keys | {"clip.projector_type": "next9"}, [])
    assert "unknown projector type" in bare_failure("-m", model, "--mmproj", new)
    assert refusals("-m", model, "--mmproj", new) == ["model.too-new"]
    assert refusals("-m", model, "--mmproj", known) == []


def test_a_pre_tokenizer_that_the_build_lacks_warns(tmp_path):
    make_gguf("qwen3-0.6b", tmp_path / "m.gguf", overrides={"tokenizer.ggml.pre": "next9"})
    assert "unknown pre-tokenizer" in bare_failure("-m", tmp_path / "m.gguf")
    said = run("plan", "-m", tmp_path / "m.gguf", env=llama_env()).stderr
    assert "WARNING model.too-new" in said


def test_mtp_warns_for_a_model_without_its_layers():
    words = ("-m", sparse_gguf("qwen2"), "--spec-type", "draft-mtp")
    assert "MTP" in bare_failure(*words)
    assert "needs MTP layers" in run("plan", *words, env=llama_env()).stderr


def test_a_program_that_was_copied_without_its_libraries_is_refused(tmp_path):
    shutil.copy(llama_prefix(PREVIOUS) / "bin/llama-server", tmp_path)
    env, args = {"PATH": f"{tmp_path}:{SYSTEM_PATH}"}, ("plan", "-m", sparse_gguf("qwen2"))
    refused = run(*args, env=env)
    assert (refused.returncode, "engine.library" in refused.stderr) == (78, True)
    assert "libllama" in refused.stderr
    libraries = {"LD_LIBRARY_PATH": str(llama_prefix(PREVIOUS) / "lib")}
    assert run(*args, env=env | libraries).returncode == 0
