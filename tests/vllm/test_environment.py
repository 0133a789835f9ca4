import pytest

from entrypoint.machine.identity import read_identity
from support.models import model
from support.planning import plan, vllm_pod
from support.trees import tree

NAMELESS = {"uid": 1000770000, "named": False, "writable": ["/tmp"]}


def as_nameless(env, **identity):
    return plan(vllm_pod(identity=NAMELESS | identity), model(), **env)


def test_a_service_named_vllm_does_not_break_the_start():
    links = {"VLLM_PORT": "tcp://10.0.0.1:8000", "VLLM_SERVICE_HOST": "10.0.0.1"}
    assert set(plan(vllm_pod(), model(), **links, REDIS_PORT="tcp://a:1").env_unset) == set(links)
    assert plan(vllm_pod(), model(), VLLM_PORT=5000).env_unset == ()


def test_numbers_in_variables_are_respelt():
    planned = plan(vllm_pod(), model(), OMP_NUM_THREADS="1500m", VLLM_CPU_KVCACHE_SPACE="0.5")
    assert planned.env_set["OMP_NUM_THREADS"] == "1"
    assert planned.value("--kv-cache-memory-bytes") == str(2**29)


def test_settings_that_hurt_warn_and_stand():
    env = {"VLLM_TRACE_FUNCTION": 1, "OMP_NUM_THREADS": 32, "PREFLIGHT_MEMROY": "1Gi"}
    planned = plan(vllm_pod(), model(), "--host", "127.0.0.1", **env)
    codes = {"env.debugging", "threads.too-many", "env.unknown", "listen.loopback"}
    assert set(planned.codes("warning")) == codes
    assert not set(env) & set(planned.env_set)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "/t/libtcmalloc.so"),
        ("/iomp.so", "/t/libtcmalloc.so:/iomp.so"),
        ("/libjemalloc.so", None),
    ],
)
def test_tcmalloc_is_preloaded_once(before, after):
    planned = plan(vllm_pod(tcmalloc="/t/libtcmalloc.so"), model(), LD_PRELOAD=before)
    assert planned.env_set.get("LD_PRELOAD") == after


def test_kserve_gets_the_name_that_it_expects():
    planned = plan(vllm_pod(), model(), INFERENCE_SERVICE_NAME="chat")
    assert planned.value("--served-model-name") == "chat"
    given = plan(vllm_pod(), model(), "--port=9", "--model_name=a", INFERENCE_SERVICE_NAME="chat")
    assert (given.value("--served-model-name"), given.value("--port")) == ("a", None)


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
