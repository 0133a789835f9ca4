"""Write small sparse GGUFs, one for each way that a layer can keep its cache."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lab.sparse_gguf import Shape, Tensor, metadata, write_sparse

LAYERS, EMBD, FF, HEADS, KV_HEADS, HEAD, VOCAB = 8, 512, 512, 8, 4, 64, 8192
INNER, STATE, TAPS, RANK = 2 * EMBD, 128, 4, 32
LATENT, ROPE = 512, 64
SSM_KEYS = {
    "ssm.conv_kernel": TAPS,
    "ssm.inner_size": INNER,
    "ssm.state_size": STATE,
    "ssm.time_step_rank": RANK,
}
Parts = dict[str, tuple[int, ...]]

ATTENTION: Parts = {
    "attn_q.weight": (EMBD, HEADS * HEAD),
    "attn_k.weight": (EMBD, KV_HEADS * HEAD),
    "attn_v.weight": (EMBD, KV_HEADS * HEAD),
    "attn_output.weight": (HEADS * HEAD, EMBD),
}
MLP: Parts = {
    "ffn_norm.weight": (EMBD,),
    "ffn_gate.weight": (EMBD, FF),
    "ffn_up.weight": (EMBD, FF),
    "ffn_down.weight": (FF, EMBD),
}
MAMBA: Parts = {
    "ssm_in.weight": (EMBD, 2 * INNER),
    "ssm_conv1d.weight": (TAPS, INNER),
    "ssm_conv1d.bias": (INNER,),
    "ssm_x.weight": (INNER, RANK + 2 * STATE),
    "ssm_dt.weight": (RANK, INNER),
    "ssm_dt.bias": (INNER,),
    "ssm_a": (STATE, INNER),
    "ssm_d": (INNER,),
    "ssm_out.weight": (INNER, EMBD),
}
JAMBA_NORMS: Parts = {
    "ssm_dt_norm.weight": (RANK,),
    "ssm_b_norm.weight": (STATE,),
    "ssm_c_norm.weight": (STATE,),
}
MLA: Parts = {
    "attn_q_a_norm.weight": (RANK,),
    "attn_kv_a_norm.weight": (LATENT,),
    "attn_q_a.weight": (EMBD, RANK),
    "attn_q_b.weight": (RANK, HEADS * (HEAD + ROPE)),
    "attn_kv_a_mqa.weight": (EMBD, LATENT + ROPE),
    "attn_k_b.weight": (HEAD, LATENT, HEADS),
    "attn_v_b.weight": (LATENT, HEAD, HEADS),
    "attn_output.weight": (HEADS * HEAD, EMBD),
}
POST_NORMS: Parts = {"post_attention_norm.weight": (EMBD,), "post_ffw_norm.weight": (EMBD,)}
JAMBA_KV_HEADS = [KV_HEADS if layer % 4 == 2 else 0 for layer in range(LAYERS)]

KINDS: dict[str, tuple[dict[str, object], Callable[[int], Parts]]] = {
    "gemma2": ({"attention.sliding_window": 1024}, lambda _: ATTENTION | MLP | POST_NORMS),
    "cohere2": (
        {
            "attention.sliding_window": 1024,
            "logit_scale": 1.0,
            "attention.layer_norm_epsilon": 1e-5,
        },
        lambda _: ATTENTION | {name: dims for name, dims in MLP.items() if "norm" not in name},
    ),
    "qwen2": ({}, lambda _: ATTENTION | MLP),
    "mamba": (
        SSM_KEYS | {"attention.head_count": 0, "attention.head_count_kv": 0},
        lambda _: MAMBA,
    ),
    "jamba": (
        SSM_KEYS | {"attention.head_count_kv": JAMBA_KV_HEADS},
        lambda layer: (ATTENTION if JAMBA_KV_HEADS[layer] else MAMBA | JAMBA_NORMS) | MLP,
    ),
    "deepseek2": (
        {
            "attention.head_count_kv": 1,
            "attention.key_length": LATENT + ROPE,
            "attention.value_length": LATENT,
            "attention.key_length_mla": HEAD + ROPE,
            "attention.value_length_mla": HEAD,
            "attention.q_lora_rank": RANK,
            "attention.kv_lora_rank": LATENT,
            "rope.dimension_count": ROPE,
            "leading_dense_block_count": LAYERS,
            "expert_feed_forward_length": FF,
            "expert_shared_count": 1,
            "expert_weights_scale": 1.0,
        },
        lambda _: MLA | MLP,
    ),
}


def make_layer_kind(architecture: str, out: Path) -> None:
    keys, parts_of = KINDS[architecture]
    shape = Shape(architecture, LAYERS, EMBD, FF, HEADS, KV_HEADS, HEAD, 32768, VOCAB, extra=keys)

    def tensors() -> Iterator[Tensor]:
        yield "token_embd.weight", (EMBD, VOCAB), "F32"
        yield "output_norm.weight", (EMBD,), "F32"
        if architecture == "deepseek2":  # Older builds do not tie its output to the embedding.
            yield "output.weight", (EMBD, VOCAB), "F32"
        for layer in range(LAYERS):
            for name, dims in ({"attn_norm.weight": (EMBD,)} | parts_of(layer)).items():
                yield f"blk.{layer}.{name}", dims, "F32"

    write_sparse(out, metadata(architecture, shape, "F16"), list(tensors()))
