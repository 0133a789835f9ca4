"""Test the flags with which vLLM reads a file."""

import pytest

from support.models import model
from support.planning import SERIOUS, plan
from support.vllm_arguments import NODE_WITH_LISTS, plan_here


@pytest.mark.parametrize(
    "flags",
    [
        "--ssl-certfile DIR/no --ssl-keyfile DIR/dangling",
        "--ssl-certfile DIR/tls.pem --ssl-ca-certs DIR/later/ca.pem",
        "--enable-lora --lora-modules a=DIR/no",
        "--enable-lora --lora-modules a=DIR",
        """--enable-lora --lora-modules {"name":"a","path":"DIR/no"}""",
    ],
)
def test_a_file_that_a_sidecar_may_write_while_vllm_loads_only_warns(flags, files):
    planned = plan_here(flags, files)
    assert (planned.refused, "a sidecar may write it" in planned.said("args.path")) == (False, True)


@pytest.mark.parametrize(("platform", "is_refused"), [("kubernetes", False), ("docker", True)])
def test_a_file_on_a_pods_volume_may_appear_while_vllm_imports(platform, is_refused, files):
    """/dev/shm is a mount of its own wherever the tests run."""
    planned = plan_here(
        "--chat-template /dev/shm/synced/a.jinja", files, NODE_WITH_LISTS | {"platform": platform}
    )
    assert (planned.refused, "args.path" in planned.codes()) == (is_refused, True)


def test_a_file_that_vllm_may_do_without_only_warns(files):
    assert plan_here("--generation-config DIR/no", files).codes("warning") == ["args.path"]
    assert plan_here("--generation-config vllm", files).codes(*SERIOUS) == []


def test_files_are_not_checked_on_a_described_machine():
    planned = plan(NODE_WITH_LISTS, model(), "--chat-template", "/absent.jinja")
    assert planned.codes(*SERIOUS) == []
    assert "--chat-template" in planned.said("model.not-checked")
