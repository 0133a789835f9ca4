"""The registry declares every code, with its levels and its fix."""

import ast

from entrypoint.core import codes
from entrypoint.core.registry import registry
from support.cases import ROOT

LEVELS = {"info": "info", "change": "change", "repair": "change", "warning": "warning"}
LEVELS |= {"error": "error", "fault": "error"}


def made_in_the_source():
    for path in (ROOT / "entrypoint").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            maker = isinstance(node, ast.Call) and getattr(node.func, "id", None)
            if maker in LEVELS and isinstance(node.args[0], ast.Attribute):
                yield getattr(codes, node.args[0].attr), LEVELS[maker]
            elif maker == "Notice":  # The watcher's lines give their code and their level.
                code, level = node.args[:2]
                is_text = isinstance(code, ast.Constant)
                yield code.value if is_text else getattr(codes, code.attr), level.value


def test_the_registry_declares_every_code_and_level_and_no_other_code():
    made = set(made_in_the_source())
    assert {code for code, _ in made} == set(registry()) == set(codes.ALL)
    assert [(code, level) for code, level in made if level not in registry()[code].levels] == []
    refusing = {code for code, entry in registry().items() if "error" in entry.levels}
    assert refusing == {code for code, level in made if level == "error"}


def test_whatever_warns_or_refuses_declares_a_fix():
    serious = [entry for entry in registry().values() if {"warning", "error"} & set(entry.levels)]
    assert [entry.code for entry in serious if not entry.fix] == []
