"""Test the arguments that a checkpoint's quantisation rules out."""

from support.cards import H100, H100_79GI, H100_PAIR
from support.models import model, write
from support.planning import SERIOUS, followed, gpu_node, plan
from support.vllm_arguments import as_asked


def test_a_method_that_may_be_replaced_is_not_refused(tmp_path):
    node = gpu_node(H100_79GI, version="0.8.5")
    marlin = {"quant_method": "marlin", "checkpoint_format": "marlin", "group_size": 128}
    as_asked(node, write(tmp_path, quantization_config=marlin), "-q", "gptq")
    assert plan(node, model("qwen-awq"), "-q", "gptq").refusal("args.conflict")
    as_asked(gpu_node(H100_79GI, general_plugins=["mine"]), model("qwen-awq"), "-q", "gptq")


def test_tensor_parallelism_over_bitsandbytes_weights_is_refused(nf4, tmp_path):
    """This case comes from vllm-project/vllm#13297."""
    pair, words = gpu_node(H100, H100, version="0.7.2"), [nf4, "-tp", 2]
    planned = plan(pair, *words)
    assert "--pipeline-parallel-size 2" in planned.refusal("parallel.invalid")
    assert plan(pair, *followed(planned, "parallel.invalid", words)[0]).codes(*SERIOUS) == []
    assert not plan(pair, *words, "--load-format", "sharded_state").refused
    assert not plan(gpu_node(H100, H100, version="0.28.0"), *words).refused
    plain = write(tmp_path / "plain", "llama-8b")
    assert not plan(pair, plain, "-tp", 2, "--quantization", "bitsandbytes").refused


def test_a_method_that_is_not_the_checkpoints_is_refused():
    """This case comes from vllm-project/vllm#3331."""
    words = [model("qwen-awq"), "--quantization", "gptq"]
    planned = plan(H100_PAIR, *words)
    assert "own method, awq" in planned.refusal("args.conflict")
    assert plan(H100_PAIR, *followed(planned, "args.conflict", words)[0]).codes(*SERIOUS) == []
    for same in ("awq", "awq_marlin", "moe_wna16"):
        assert plan(H100_PAIR, model("qwen-awq"), "--quantization", same).codes(*SERIOUS) == []
