"""Test the user, home and caches that a nameless UID or a read-only root gets."""

import json
import sys

import pytest

from entrypoint.machine.folders import cache_folders, token_file
from entrypoint.machine.identity import read_identity
from support.models import model
from support.planning import plan, run, vllm_pod
from support.start_time import KEPT, cuda
from support.trees import program, tree

NAMELESS = {"uid": 1000770000, "named": False, "writable": ["/tmp"]}


def as_nameless(env, **identity):
    return plan(vllm_pod(identity=NAMELESS | identity), model(), **env)


@pytest.mark.parametrize("env", [{"HOME": "/"}, {}, {"HOME": "/", "VLLM_CACHE_ROOT": "/tmp/v"}])
def test_a_nameless_uid_gets_a_user_and_a_home(env):
    planned = as_nameless(env)
    assert (planned.env_set["USER"], planned.env_set["HOME"]) == ("vllm", "/tmp/home-1000770000")
    assert planned.folders == ("/tmp/home-1000770000",)


def test_a_home_that_works_is_kept():
    assert "HOME" not in as_nameless({"HOME": "/tmp/me"}).env_set
    assert "USER" not in as_nameless({"LOGNAME": "me"}).env_set


def test_mounted_caches_stay_in_use():
    moved = as_nameless({"HOME": "/"}, writable=["/tmp", "/.cache", "/.triton"]).env_set
    assert (moved["XDG_CACHE_HOME"], moved["TRITON_CACHE_DIR"]) == ("/.cache", "/.triton/cache")


def test_a_readable_model_cache_stays_where_it_is():
    moved = as_nameless({"HOME": "/"}, readable=["/.cache/huggingface/hub"]).env_set
    assert moved["HF_HUB_CACHE"] == "/.cache/huggingface/hub"


def test_packages_and_logins_below_a_read_only_home_stay_in_use(tmp_path):
    files = {
        ".local/lib/x": "",
        ".aws/credentials": "",
        ".cache/huggingface/token": "",
        ".netrc": "",
    }
    env = {"HOME": str(tree(tmp_path / "me", files)), "NETRC": "/etc/netrc"}
    found = list(read_identity(env).readable)
    moved = as_nameless(env, writable=["/scratch"], readable=found).env_set
    assert {name: path for name, path in moved.items() if path.startswith(env["HOME"])} == {
        "PYTHONUSERBASE": f"{tmp_path}/me/.local",
        "AWS_SHARED_CREDENTIALS_FILE": f"{tmp_path}/me/.aws/credentials",
        "HF_TOKEN_PATH": f"{tmp_path}/me/.cache/huggingface/token",
    }


def test_a_compile_cache_that_root_owns_is_moved():
    planned = as_nameless({"HOME": "/tmp", "TRITON_CACHE_DIR": "/mnt/triton"})
    assert planned.env_set["TRITON_CACHE_DIR"].startswith("/tmp/")
    assert "/mnt/triton" in planned.said("identity.cache")


def test_a_read_only_root_falls_back_on_shared_memory():
    moved = as_nameless({}, writable=["/dev/shm"]).env_set
    assert (moved["TMPDIR"], moved["HOME"]) == ("/dev/shm", "/dev/shm/home-1000770000")


@pytest.mark.parametrize(
    "env",
    [
        {"HF_HOME": "~/hf"},
        {"HF_HOME": "$HOME/hf"},
        {"HF_HOME": "${DATA}/hf", "DATA": "/data"},
        {"HF_HUB_CACHE": "~/hub", "HF_TOKEN_PATH": "$HOME/token"},
        {"HUGGINGFACE_HUB_CACHE": "$HOME/hub"},
        {"XDG_CACHE_HOME": "~/caches"},
        {"HF_HOME": "/data/$UNSET/~"},
    ],
    ids=str,
)
def test_the_hubs_folders_are_where_its_own_library_finds_them(env):
    env = env | {"HOME": "/home/me"}
    ask = "from huggingface_hub.constants import *; print(HF_HOME, HF_HUB_CACHE, HF_TOKEN_PATH)"
    theirs = run("-c", ask, launcher=sys.executable, env=env).stdout.split()
    ours = cache_folders(env, "/home/me")
    assert [ours["HF_HOME"], ours["HF_HUB_CACHE"], token_file(env, "/home/me")] == theirs


@pytest.mark.parametrize("name", ["HF_HOME", "HF_HUB_CACHE", "VLLM_CACHE_ROOT", "VLLM_CONFIG_ROOT"])
def test_a_cache_below_a_writable_home_is_not_moved(name):
    planned = as_nameless({"HOME": "/tmp/me", name: "~/x"})
    assert (name in planned.env_set, planned.codes("warning")) == (False, [])


@pytest.mark.parametrize("given", ["~/x", "$HOME/x"])
def test_a_model_cache_that_is_named_from_home_does_not_move_with_it(given):
    moved = as_nameless({"HOME": "/me", "HF_HOME": given}, readable=["/me/x/hub"]).env_set
    assert moved["HF_HUB_CACHE"] == "/me/x/hub"


HOME_FILES = {
    ".cache/modelscope/hub/org/model/config.json": "model",
    ".cache/vllm/assets/picture.png": "asset",
    ".cache/flashinfer/cubins/a/kernel.cubin": "kernel",
    ".config/vllm/do_not_track": "",
    ".kube/config": "login",
    "models/adapter/adapter_config.json": "{}",
}
WRITTEN = [
    ".cache/vllm/modelinfos/new.json",
    ".cache/flashinfer/0.7/flashinfer_jit.log",
    ".cache/next-years-library/new",
    ".triton/cache/new",
    ".new",
]
# This stand-in engine reads and writes below its home, and prints what it read.
USES_HOME = f"""#!{sys.executable}
import json, pathlib
home = pathlib.Path.home()
for name in {WRITTEN}:
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).open("a").close()
print(json.dumps({{name: (home / name).read_text() for name in {list(HOME_FILES)}}}))
"""


def as_another_user(launcher, folder, engine, **env):
    """Start a stand-in engine as a UID that can write only to its temporary folder."""
    program(folder / "bin/vllm", engine)
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "tmp").chmod(0o777)
    env = {"PATH": str(folder / "bin"), "TMPDIR": str(folder / "tmp"), **env}
    return run("s3://bucket/model", launcher=launcher, env=env, user=NAMELESS["uid"], cwd="/")


def test_a_read_only_home_stays_readable_from_the_one_that_replaces_it(
    public_launcher, public_folder
):
    baked = {".cache/flashinfer/0.7/flashinfer_jit.log": "", ".cache/vllm/modelinfos/a.json": ""}
    many = {f".triton/cache/many/{number}": "" for number in range(500)}
    home = tree(public_folder / "home", HOME_FILES | baked | many)
    for _ in ("a start", "a restart with the same temporary folder"):
        result = as_another_user(public_launcher, public_folder, USES_HOME, HOME=str(home))
        assert result.returncode == 0, result.stderr
        assert json.loads(result.stdout) == HOME_FILES
    assert len(list((public_folder / "tmp").rglob("*"))) < 100


def test_a_moved_config_folder_keeps_the_users_opt_out(public_launcher, public_folder):
    config = tree(public_folder / "config", {"do_not_track": ""})
    engine = f"#!{sys.executable}\nimport os\nprint(*os.listdir(os.environ['VLLM_CONFIG_ROOT']))"
    env = {"HOME": str(public_folder / "tmp"), "VLLM_CONFIG_ROOT": str(config)}
    result = as_another_user(public_launcher, public_folder, engine, **env)
    assert ("identity.cache" in result.stderr, result.stdout) == (True, "do_not_track\n")


@pytest.mark.parametrize(
    ("writable", "env", "home"),
    [(["/tmp", "/var/tmp"], {}, "/var/tmp/"), (["/tmp", "/cache"], KEPT, "/cache/")],
)
def test_home_goes_where_compiled_code_can_be_loaded(writable, env, home):
    identity = {"writable": writable, "no_exec": ["/tmp"]}
    planned = plan(cuda(identity=identity), model(), **{"HOME": "/"} | env)
    assert (planned.env_set["HOME"].startswith(home), planned.codes("warning")) == (True, [])
