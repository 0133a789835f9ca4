"""Test how a fix is worded for the platform."""

import pytest

from entrypoint.rules.platform_fixes import quantity
from entrypoint.util.units import GIB, MIB


@pytest.mark.parametrize(
    ("size", "spelt"),
    [
        (1, "256Mi"),
        (257 * MIB, "512Mi"),
        (4 * GIB, "4Gi"),
        (4 * GIB + 1, "5Gi"),
        (GIB + 1, "1280Mi"),
    ],
)
def test_advice_is_in_round_quantities(size, spelt):
    assert quantity(size) == spelt
