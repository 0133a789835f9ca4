"""Arguments that are written as a list are edited item by item."""

from support.checking import ALL_GPUS, check_one, patched, pod, stack
from support.secrets import SECRET


def test_the_patch_of_a_misspelt_flag_leaves_its_key_alone():
    manifest = pod(args=["org/m", "--api-kye", SECRET])
    (mended,) = patched([manifest], check_one(manifest).finding("args.unknown")["edits"])
    assert mended == pod(args=["org/m", "--api-key", SECRET])


def test_a_dollar_sign_stays_escaped_in_a_compose_list():
    """Compose reads `$$` as one dollar sign, and a single one as the start of a variable."""
    manifest = stack(a={"command": ["org/m", "--served-model-name a$$1"]} | ALL_GPUS)
    (mended,) = patched([manifest], check_one(manifest).finding("args.joined")["edits"])
    assert mended["services"]["a"]["command"] == ["org/m", "--served-model-name", "a$$1"]
