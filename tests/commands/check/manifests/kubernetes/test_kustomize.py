"""A file that a kustomization patches is not what would be deployed."""

import pytest

from support.checking import check_files, pod


@pytest.mark.parametrize(("more", "status"), [({}, 78), ({"patches": [{"path": "p.yaml"}]}, 0)])
def test_what_a_kustomization_patches_is_not_refused(more, status):
    files = {
        "base/kustomization.yaml": {"resources": ["m.yaml"]},
        "base/m.yaml": pod(resources=None),
        "prod/kustomization.yaml": {"resources": ["../base"]} | more,
    }
    assert check_files(files).status == status
