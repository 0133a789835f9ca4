"""Arguments that are written as a list are edited item by item."""

from support.checking import check_one, patched, pod
from support.secrets import SECRET


def test_the_patch_of_a_misspelt_flag_leaves_its_key_alone():
    manifest = pod(args=["org/m", "--api-kye", SECRET])
    (mended,) = patched([manifest], check_one(manifest).finding("args.unknown")["edits"])
    assert mended == pod(args=["org/m", "--api-key", SECRET])
