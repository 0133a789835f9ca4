"""Test the estimates against what vLLM logged on real GPUs."""

import pytest

import fit_gpu_memory
from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.vllm.gpu.overhead import FITTED
from entrypoint.preflight import make_plan, read_request
from entrypoint.util.units import GIB
from fit_gpu_memory import CARDS, OLDER, UNIFIED, median_and_90th
from lab.gpu_logs import startups
from lab.working_starts import replay
from support.logged_starts import LOGGED

MOST_MEDIAN_ERROR = {CARDS: 0.5, UNIFIED: 1.0}  # These are in GiB.


@pytest.mark.parametrize(
    "row", [r for r in startups() if r.outcome == "served"], ids=lambda r: r.model
)
def test_no_start_that_served_is_refused(row, tmp_path):
    # Five logs do not show the size of the weights. Their model is at most this large.
    folder = row.write_model(tmp_path, row.checkpoint_bytes or int(8.2 * GIB))
    request = read_request(read_invocation([str(folder), *row.args]), {})
    planned = make_plan(request, Described(row.machine))
    assert [f for f in planned.findings if f.level == "error" or f.code == "rule.failed"] == []
    assert planned.memory is not None


@pytest.fixture(scope="module")
def cases():
    return fit_gpu_memory.load()


@pytest.fixture(scope="module")
def predictions(cases):
    return fit_gpu_memory.cross_validate(cases)


def test_the_constants_are_what_the_script_fits(cases):
    assert fit_gpu_memory.fit(cases) == pytest.approx(FITTED, rel=0.02)


@pytest.mark.parametrize("error", ["error", "error_with_our_weights"])
@pytest.mark.parametrize("kind", [CARDS, UNIFIED])
def test_the_cross_validated_error_is_small(predictions, kind, error):
    median, _ = median_and_90th([getattr(one, error) for one in predictions[kind]])
    assert median <= MOST_MEDIAN_ERROR[kind]


def test_the_older_logs_keep_their_accuracy(predictions):
    median, high = median_and_90th([one.error for one in predictions[OLDER]])
    assert median <= 0.40
    assert high <= 1.03


@pytest.mark.parametrize("kind", [CARDS, UNIFIED])
def test_the_whole_plan_is_near_the_log_and_changes_nothing(kind):
    starts = [start for start in LOGGED.values() if start.unified == (kind == UNIFIED)]
    replays = [replay(start.row, start.shape) for start in starts]
    errors = [one.plan.memory.kv_cache / GIB - one.row["logged"]["kv_gib"] for one in replays]
    assert median_and_90th(errors)[0] <= MOST_MEDIAN_ERROR[kind]
    assert [str(one) for one in replays if str(one) != f"{one.row['id']}: launch"] == []
