"""Test the peak of prompt logprobs against what vLLM 0.32 was seen to hold."""

import pytest

from entrypoint.util.units import MIB
from support.cpu_peaks import MEASURED_WITH, on_avx2
from support.models import model


def test_the_plan_covers_the_measured_peak_of_prompt_logprobs():
    held = on_avx2("8Gi", model(), *MEASURED_WITH.split()).memory
    assert held.overheads["logprobs"] == pytest.approx((756 + 570) * MIB, rel=0.05)
