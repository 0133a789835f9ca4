"""A refusal or an overwrite that is not certain becomes a warning."""

import pytest

from entrypoint.core import codes
from entrypoint.core.edits import DropFlag, MakeFolder, Reword, SetEnv, SetFlag, UnsetEnv
from entrypoint.core.finding import Finding, change, error, repair
from entrypoint.engines.llama.arguments.grammar import begin
from entrypoint.engines.recognition import read_invocation
from entrypoint.machine.facts import Machine
from entrypoint.planning.runner import run_steps
from entrypoint.preflight import read_request
from support.certainty import MAYBE, NO, YES

CODE = codes.ARGS_INVALID
WORDS, ENV = ("--port", "1"), {"A": "1"}


def weighed(finding):
    draft = begin(read_request(read_invocation(WORDS), ENV), Machine(), ("llama-server",))
    draft, findings = run_steps(draft, [lambda _: [finding]])
    return findings, (draft.args.words, draft.env)


@pytest.mark.parametrize(("basis", "levels"), [(YES, ["error"]), (MAYBE, ["warning"]), (NO, [])])
def test_a_refusal_stands_only_on_a_yes(basis, levels):
    findings, _ = weighed(error(CODE, "it fails", "fix it", rests_on=basis))
    assert [finding.level for finding in findings] == levels


def test_an_uncertain_refusal_says_why_it_only_warns():
    (finding,), _ = weighed(error(CODE, "it fails", "fix it", rests_on=MAYBE))
    assert finding.message == "it fails. This is only a warning, because nobody said"


def test_an_uncertain_repair_becomes_advice():
    port = SetFlag("--port", 2)
    (finding,), after = weighed(repair(CODE, "it fails", "it is repaired", port, rests_on=MAYBE))
    assert (finding.level, finding.fix.actions, after) == ("warning", (port,), (WORDS, ENV))
    assert finding.message == "it fails. Nothing was changed, because nobody said"
    _, after = weighed(repair(CODE, "it fails", "it is repaired", port, rests_on=YES))
    assert after == (("--port", "2"), ENV)


@pytest.mark.parametrize(
    "edit",
    [SetFlag("--port", 2), DropFlag("--port"), Reword(WORDS, ()), SetEnv("A", "2"), UnsetEnv("A")],
)
def test_no_overwrite_is_certain_by_default(edit):
    (finding,), after = weighed(change(CODE, "done", edit))
    assert (finding.level, finding.fix.actions, after) == ("warning", (edit,), (WORDS, ENV))


def test_no_refusal_is_certain_by_default():
    (finding,), _ = weighed(Finding(CODE, "error", "it fails"))
    assert finding.level == "warning"


@pytest.mark.parametrize(
    "edit", [SetFlag("--jinja"), Reword((), ("m",)), SetEnv("B", "1"), MakeFolder("/a")]
)
def test_an_addition_needs_no_basis(edit):
    (finding,), _ = weighed(change(CODE, "done", edit))
    assert finding.level == "change"


def test_a_doubt_never_revives_what_is_ruled_out():
    lifted = NO.presumed("the release is newer")
    for basis in (NO, lifted, lifted & MAYBE, MAYBE & lifted, ~YES.presumed("it is newer")):
        findings, _ = weighed(error(CODE, "it fails", "fix it", rests_on=basis.unless(True, "c")))
        assert findings == []


def test_a_limit_that_the_nearest_release_has_still_warns():
    standing = YES.presumed("the release is newer")
    for basis in (standing, standing & MAYBE, ~NO.presumed("it is newer")):
        findings, _ = weighed(error(CODE, "it fails", "fix it", rests_on=basis))
        assert [finding.level for finding in findings] == ["warning"]
