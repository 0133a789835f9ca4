"""Test where bytecode and compiled code are kept for the next start."""

import pytest

from support.models import model
from support.option_names import BYTECODE
from support.planning import AVX2, BF16, gpu, plan
from support.start_time import KEPT, cpu, cuda

COMPILE_CACHES = {"VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE"}


@pytest.mark.parametrize(
    "env", [{"HOME": "/"}, {"HOME": "/cache"}, {"HOME": "/", "VLLM_CACHE_ROOT": "/cache/mine"}]
)
def test_bytecode_is_written_only_to_the_volume_that_is_named_for_it(env):
    planned = plan(cpu(), model(), **env)
    assert BYTECODE not in planned.env_set
    assert "PREFLIGHT_CACHE" in planned.said("cache.bytecode")
    kept = plan(cpu(), model(), **env | KEPT).env_set[BYTECODE]
    assert kept.startswith("/cache/vllm-0.32.0-0a1b2c3d-uid-1000770000/")


@pytest.mark.parametrize(
    ("machine", "env"),
    [
        (cpu(bytecode=True), KEPT),
        (cpu(bytecode=None), KEPT),
        (cpu(writable=True), {}),
        (cpu(), KEPT | {BYTECODE: "/tmp/mine"}),
        (cpu(), KEPT | {"PYTHONDONTWRITEBYTECODE": "1"}),
    ],
    ids=["exists", "unknown", "in place", "user's", "unwanted"],
)
def test_bytecode_is_left_alone(machine, env):
    planned = plan(machine, model(), **env)
    assert (BYTECODE in planned.env_set, planned.codes("warning", "error")) == (False, [])


def test_compiled_code_is_kept_apart_for_each_build_device_and_user():
    machines = [
        cuda(),
        cuda(build="ffffffff"),
        cuda(gpu(name="NVIDIA L40S")),
        cuda(identity={"uid": 1010}),
        cpu(flags=BF16),
        cpu(flags=AVX2),
    ]
    plans = [plan(machine, model(), **KEPT) for machine in machines]
    for name in COMPILE_CACHES:
        places = {planned.env_set[name] for planned in plans}
        assert len(places) == len(machines)
        assert all(place.startswith("/cache/") for place in places)
    busy = plan(cuda(gpu(free="21Gi", uuid="GPU-2")), model(), **KEPT)
    assert busy.env_set["VLLM_CACHE_ROOT"] == plans[0].env_set["VLLM_CACHE_ROOT"]


def test_a_cache_that_the_user_or_the_image_placed_stays():
    baked = {"readable": ["/tmp/.cache/flashinfer/cubins"]}
    env = KEPT | {"HOME": "/tmp", "TRITON_CACHE_DIR": "/tmp/triton"}
    planned = plan(cuda(identity=baked), model(), **env)
    assert COMPILE_CACHES & set(planned.env_set) == {"VLLM_CACHE_ROOT"}


@pytest.mark.parametrize(
    "fault", [{"writable": ["/tmp"]}, {"full": ["/cache"]}, {"no_exec": ["/cache"]}]
)
def test_a_volume_that_cannot_be_used_costs_one_warning(fault):
    planned = plan(cuda(identity=fault), model(), **KEPT)
    assert planned.codes("warning", "error") == ["cache.unusable"]
    assert planned.env_set == plan(cuda(identity=fault), model(), HOME="/").env_set


def test_planning_a_plans_own_environment_changes_nothing():
    first = plan(cuda(), model(), **KEPT)
    assert plan(cuda(), *first.argv, **first.env_after(KEPT)).env_set == {}


def test_one_line_says_that_a_start_compiles_from_nothing():
    assert "PREFLIGHT_CACHE=/cache" in plan(cuda(), model(), HOME="/").said("cache.cold")
    first = plan(cuda(), model(), **KEPT)
    assert "for the next" in first.said("cache.cold")
    warm = {"readable": [f"{first.env_set['VLLM_CACHE_ROOT']}/torch_compile_cache"]}
    assert "cache.cold" not in plan(cuda(identity=warm), model(), **KEPT).codes()
    assert "cache.cold" in plan(cuda(gpu(name="L40S"), warm), model(), **KEPT).codes()
    assert "cache.cold" not in plan(cuda(), model(), "--enforce-eager", **KEPT).codes()


@pytest.mark.parametrize("env", [{"PREFLIGHT_MODE": "observe"}, {"PREFLIGHT_SKIP": "cache,start"}])
def test_a_start_that_is_left_as_asked_has_no_chores(env):
    env = KEPT | {"HOME": "/tmp"} | env
    assert plan(cpu(model_infos="/opt/infos"), model(), **env).tasks == ()


@pytest.mark.parametrize("home", ["/", "/tmp"])
def test_with_only_noexec_folders_a_start_that_compiles_is_warned(home):
    identity = {"writable": ["/tmp", "/dev/shm"], "no_exec": ["/tmp", "/dev/shm"]}
    assert "/tmp:exec" in plan(cuda(identity=identity), model(), HOME=home).said("identity.noexec")
    assert plan(cpu(identity=identity), model(), HOME=home).codes("warning") == []
