"""The sizes of ggml's types agree with the gguf library."""

import gguf

from entrypoint.model.gguf.tensor_types import block_of


def test_type_sizes_agree_with_the_gguf_library():
    assert {kind: block_of(kind) for kind in gguf.GGML_QUANT_SIZES} == gguf.GGML_QUANT_SIZES
    assert block_of(9999) is None
