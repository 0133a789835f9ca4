"""Test which packages `prepare` compiles."""

from support.planning import run


def test_prepare_compiles_what_a_start_may_import_even_if_vllm_cannot_be_asked(
    startable_env, startable_site
):
    assert (
        "have bytecode"
        in run("prepare", env=startable_env | {"PYTHONDONTWRITEBYTECODE": "1"}).stderr
    )
    compiled = {
        str(path.parents[1].relative_to(startable_site)) for path in startable_site.rglob("*.pyc")
    }
    assert compiled == {"vllm", "vllm/engine", "lazy"}
