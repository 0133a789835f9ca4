"""Test that caches take only the memory that a start leaves spare."""

from entrypoint.util.units import GIB
from support.models import model
from support.option_names import BYTECODE
from support.planning import plan
from support.start_time import KEPT, cpu, cuda, read_ahead


def test_a_roomy_tmpfs_takes_bytecode_and_a_volume_keeps_it_even_for_root():
    in_memory = {"in_memory": ["/cache"]}
    assert BYTECODE in plan(cpu(identity=in_memory), model(), **KEPT).env_set
    assert BYTECODE not in plan(cpu("2Gi", identity=in_memory), model(), **KEPT).env_set
    assert plan(cpu(writable=True), model(), **KEPT).env_set[BYTECODE].startswith("/cache/")


def test_no_more_is_read_ahead_than_fits_beside_the_processes():
    _, most = read_ahead(plan(cuda(memory="16Gi"), model("llama-8b")))
    assert 4 * GIB < most < 10 * GIB
    assert read_ahead(plan(cpu("2Gi"), model())) is None
