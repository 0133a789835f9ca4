"""`explain` and the manual's page are made from the registry."""

from entrypoint.commands.explain import explain, manual_page
from support.cases import ROOT
from support.planning import run


def test_explain_knows_the_signatures():
    assert "Fix: pass `--max-num-seqs BLOCKS`" in explain("crash.mamba-blocks")


def test_the_manuals_page_is_the_generated_one():
    assert (ROOT / "docs/findings.md").read_text() == manual_page()


def test_explain_prints_one_entry():
    result = run("explain", "shm.small")
    assert (result.returncode, result.stdout) == (0, explain("shm.small") + "\n")
    assert all(part in result.stdout for part in ("Cause: ", "Fix: Use `--shm-size`", "Limits: "))


def test_explain_suggests_a_code_for_an_unknown_one():
    result = run("explain", "shm.smal")
    assert (result.returncode, result.stdout) == (2, "")
    assert "did you mean `shm.small`" in result.stderr
    assert run("explain").returncode == 2
