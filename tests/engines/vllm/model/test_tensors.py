"""Each of a checkpoint's tensors is counted once."""

from support.families import vllms, write_family
from support.planning import gpu, gpu_node, plan


def test_a_second_copy_of_the_weights_counts_once(tmp_path):
    folder = write_family(tmp_path, "llama")
    (folder / "model.fp16.safetensors").symlink_to("model.safetensors")
    planned = plan(gpu_node(gpu()), folder)
    assert (planned.refused, planned.memory.weights) == (False, vllms("llama")["weights"])
