"""A rule can be skipped, and a rule that fails does not stop the start."""

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import change
from entrypoint.engines.llama.arguments.grammar import begin
from entrypoint.engines.recognition import read_invocation
from entrypoint.machine.facts import Machine
from entrypoint.planning.runner import run_steps
from entrypoint.preflight import read_request
from support.planning import run
from support.recorder import recorded


def test_one_finding_can_be_skipped(model_args, recorder_env):
    assert "8k" in recorded(
        run(*model_args, "-c", "8k", env=recorder_env | {"PREFLIGHT_SKIP": "args."}), "arg"
    )


def test_a_rule_that_raises_costs_one_warning_and_none_of_its_changes():
    def broken(draft):
        yield change(codes.KSERVE_PORT, "half done", SetFlag("--port", 1))
        raise ZeroDivisionError

    draft = begin(read_request(read_invocation([]), {}), Machine(), ("llama-server",))
    draft, findings = run_steps(
        draft, [broken, lambda _: [change(codes.CONFIG_APPLIED, "", SetFlag("--jinja"))]]
    )
    assert (draft.args.words, [f.code for f in findings]) == (
        ("--jinja",),
        ["rule.failed", "config.applied"],
    )
