# vLLM 0.36 ends each of these starts before it listens. The reasons were read in its source, and
# `says` comes from its message or names the tensor at fault. tables.py describes the format.

flags:
  removed-compilation-key:
    twin: mistral-7b
    flags: >-
      --compilation-config '{"level": 3}'
    says: level
  removed-flag:
    twin: llama-8b
    flags: --swap-space 4
    says: --swap-space
  misspelt-connector:
    twin: llama-8b
    flags: >-
      --kv-transfer-config '{"kv_connector": "NixlConector", "kv_role": "kv_both"}'
    says: NixlConector
  misspelt-rope-type:
    twin: yarn
    flags: >-
      --hf-overrides
      '{"max_position_embeddings": 131072,
      "rope_parameters": {"rope_type": "yran", "factor": 4.0,
      "original_max_position_embeddings": 32768, "rope_theta": 1000000}}'
    says: yran
  reasoning-parser-without-its-tokens:
    twin: llama-8b
    flags: --reasoning-parser deepseek_r1
    says: could not locate think start/end tokens
  unknown-tool-parser:
    twin: llama-tools
    flags: --tool-call-parser llama3
    says: invalid tool call parser
  tools-without-a-parser:
    twin: llama-8b
    flags: --enable-auto-tool-choice
    says: requires --tool-call-parser
  generating-with-an-encoder:
    twin: bge-embedder
    flags: --runner generate
    says: --runner generate
  options-of-another-loader:
    twin: phi-4
    flags: >-
      --model-loader-extra-config '{"concurrency": 16}'
    says: Unexpected extra config keys
  yarn-that-does-not-raise-the-length:
    twin: yarn
    flags: >-
      --hf-overrides
      '{"rope_parameters": {"rope_type": "yarn", "factor": 4.0,
      "original_max_position_embeddings": 32768, "rope_theta": 1000000}}'
    says: greater than the derived max_model_len
  context-beyond-the-model:
    twin: qwen3-8b
    flags: --max-model-len 131072
    says: VLLM_ALLOW_LONG_MAX_MODEL_LEN
  batch-smaller-than-its-sequences:
    twin: llama-8b-on-l4
    flags: --max-num-batched-tokens 16
    says: max_num_seqs
  gemma-in-float16:
    twin: gemma2-9b
    flags: --dtype half
    says: does not support float16
  missing-logits-processor:
    twin: qwen3-8b
    flags: --logits-processors absent_module:Processor
    says: absent_module

splits:
  heads:
    twin: qwen2-on-four
    flags: --tensor-parallel-size 8
    says: must be divisible by tensor parallel size
  three-cards:
    twin: llama-70b-on-four
    flags: --tensor-parallel-size 3
    says: must be divisible by tensor parallel size
  awq-groups:
    twin: awq-groups-on-two
    flags: --tensor-parallel-size 4
    says: not aligned with the quantized weight shape
  fp8-blocks-cut-in-two:
    twin: fp8-blocks-on-two
    flags: --tensor-parallel-size 4
    says: is not divisible by weight quantization
  more-ranks-than-cards:
    twin: llama-70b-on-four
    flags: --tensor-parallel-size 8
    says: larger than the number of available GPUs
  dcp-without-spare-kv-heads:
    twin: llama-70b-on-four
    flags: --decode-context-parallel-size 2
    says: Decode context parallelism
  dcp-that-does-not-divide-tp:
    twin: decode-context-parallel
    flags: --decode-context-parallel-size 3
    says: must be divisible by dcp_size
  stages-of-a-model-without-them:
    twin: whisper
    flags: --pipeline-parallel-size 2
    says: Pipeline parallelism is not supported
  stages-that-miss-layers:
    twin: uneven-stages
    env: {VLLM_PP_LAYER_PARTITION: "16,16"}
    says: does not match
  expert-parallel-without-experts:
    twin: llama-70b-on-four
    flags: --enable-expert-parallel
    says: Number of experts
  balancing-without-expert-parallel:
    twin: qwen3-235b
    flags: --enable-eplb
    says: enable_expert_parallel must be True

quantisation:
  unknown-method:
    twin: awq
    model: exl2-method
    says: Unknown quantization method
  awq-without-its-config:
    twin: awq-on-four
    model: awq-without-its-config
    says: qweight
  fp8-without-its-config:
    twin: fp8-blocks
    model: fp8-without-its-config
    says: weight_scale_inv
  mxfp4-on-t4:
    twin: mxfp4-on-ampere
    gpu: T4
    says: Minimum capability
  e5m2-cache-with-fp8-weights:
    twin: fp8-per-tensor
    flags: --kv-cache-dtype fp8_e5m2
    says: fp8_e5m2 kv-cache is not supported
  another-method-than-the-checkpoint:
    twin: fp8-blocks
    flags: --quantization gptq
    says: does not match the quantization
  awq-asked-of-plain-weights:
    twin: qwen3-8b
    flags: --quantization awq
    says: Cannot find the config file
  three-bit-awq:
    twin: awq
    model: three-bit-awq
    says: Unsupported num_bits
  asymmetric-gptq:
    twin: gptq
    model: asymmetric-gptq
    says: Unsupported quantization config
  awq-in-float32:
    twin: awq
    flags: --dtype float32
    says: is not supported for quantization method

kernels:
  mla-backend-on-a-dense-model:
    twin: qwen3-8b
    flags: --attention-backend FLASHMLA
    says: non-MLA not supported
  dense-backend-on-an-mla-model:
    twin: deepseek-lite
    flags: --attention-backend FLASH_ATTN
    says: MLA not supported
  flash-attention-in-float32:
    twin: qwen3-8b-with-flash-attention
    flags: --dtype float32
    says: dtype not supported
  flash-attention-on-t4:
    twin: llama-3b-on-t4
    flags: --attention-backend FLASH_ATTN
    says: compute capability not supported
  flash-attention-with-an-fp8-cache-on-ampere:
    twin: qwen3-8b-with-flash-attention
    flags: --kv-cache-dtype fp8
    says: FLASH_ATTN
  nvfp4-cache-on-hopper:
    twin: qwen3-8b
    flags: --kv-cache-dtype nvfp4_4over6
    says: kv_cache_dtype not supported
  nvfp4-cache-with-sinks-on-hopper:
    twin: mxfp4
    flags: --kv-cache-dtype nvfp4
    says: No valid attention backend
  flash-attention-with-an-nvfp4-cache:
    twin: qwen3-8b-with-flash-attention
    flags: --kv-cache-dtype nvfp4
    says: kv_cache_dtype not supported
  blackwell-experts-on-hopper:
    twin: qwen3-30b-fp8
    flags: --moe-backend flashinfer_trtllm
    says: does not support
  blackwell-mla-on-hopper:
    twin: deepseek-lite-on-blackwell
    gpu: H100
    says: compute capability not supported
  deep-gemm-for-plain-experts:
    twin: qwen3-30b-with-triton
    flags: --moe-backend deep_gemm
    says: is not supported for unquantized MoE
  bfloat16-on-t4:
    twin: llama-3b-on-t4
    flags: --dtype bfloat16
    says: Bfloat16 is only supported
  block-size-that-no-kernel-has:
    twin: qwen3-8b-with-flash-attention
    flags: --block-size 8
    says: block_size not supported

tensors:
  compiled-prefix:
    twin: qwen3-8b
    model: compiled-prefix
    says: _orig_mod
  peft-prefix:
    twin: llama-8b
    model: peft-prefix
    says: base_model
  unmerged-lora:
    twin: qwen3-8b
    model: unmerged-lora
    says: base_layer
  value-head:
    twin: qwen3-8b
    model: value-head
    says: v_head
  no-final-norm:
    twin: llama-8b
    model: no-final-norm
    says: norm.weight
  no-last-layer:
    twin: qwen3-8b
    model: no-last-layer
    says: layers.35
  no-vision-tower:
    twin: qwen2-vl
    model: no-vision-tower
    says: visual.
  resized-vocabulary:
    twin: llama-8b
    model: resized-vocabulary
    says: embed_tokens
  wider-mlp:
    twin: qwen3-8b
    model: wider-mlp
    says: mlp
  wider-model:
    twin: mistral-7b
    model: wider-model
    says: embed_tokens
  more-kv-heads:
    twin: qwen3-8b
    model: more-kv-heads
    says: self_attn
  qwen3-called-qwen2:
    twin: qwen3-8b
    model: qwen3-called-qwen2
    says: _norm

files:
  no-image-processor:
    twin: gemma3-27b
    model: no-image-processor
    says: preprocessor_config.json
  no-feature-extractor:
    twin: whisper
    model: no-feature-extractor
    says: preprocessor_config.json
  mistral-mode-on-another-tokenizer:
    twin: llama-8b
    flags: --tokenizer-mode mistral
    says: No tokenizer file found
  no-tokenizer:
    twin: llama-8b
    model: no-tokenizer
    says: tokenizer
  tokenizer-is-a-pointer:
    twin: llama-8b
    model: tokenizer-is-a-pointer
  no-weights:
    twin: qwen3-8b
    model: no-weights
    says: Cannot find any model weights
  shard-is-a-pointer:
    twin: qwen3-8b
    model: shard-is-a-pointer
    says: header
  unknown-model-type:
    twin: qwen3-8b
    model: unknown-model-type
    says: novel
  needs-its-own-code:
    twin: qwen3-8b
    model: needs-its-own-code
    says: trust_remote_code
  missing-chat-template:
    twin: llama-tools
    flags: --chat-template examples/absent.jinja
    says: appears path-like
  adapter-as-the-model:
    twin: llama-8b
    model: lora-llama-8b
    says: config.json

adapters:
  adapter-of-a-larger-base:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-llama-70b
  adapter-of-another-architecture:
    twin: qwen3-with-an-adapter
    flags: --lora-modules chat=@lora-mamba
    says: expected target modules
  model-without-lora-support:
    twin: qwen2-audio
    flags: --enable-lora
    says: LoRA is not supported
  rank-above-the-limit:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-llama-8b-rank-64
    says: greater than max_lora_rank
  dora:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-with-dora
    says: DoRA
  trained-bias:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-with-bias
    says: Adapter bias is not supported
  saved-head:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-with-saved-head
    says: modules_to_save
  adapter-without-weights:
    twin: llama-with-an-adapter
    flags: --lora-modules sql=@lora-without-weights
    says: doesn't contain tensors
  fewer-adapters-in-memory-than-on-the-card:
    twin: llama-with-two-adapters
    flags: --max-cpu-loras 1
    says: max_cpu_loras

drafts:
  mtp-of-a-model-without-it:
    twin: llama-8b
    flags: >-
      --speculative-config '{"method": "mtp", "num_speculative_tokens": 1}'
    says: Duplicate layer name
  mtp-without-its-layer:
    twin: qwen-mtp
    model: no-mtp-layer
    says: were not initialized from checkpoint
  another-vocabulary:
    twin: small-model
    flags: >-
      --speculative-config
      '{"method": "draft_model", "model": "@Llama-3.2-3B", "num_speculative_tokens": 4}'
    says: same vocabulary size
  no-count-of-tokens:
    twin: small-model
    flags: >-
      --speculative-config '{"method": "draft_model", "model": "@Qwen3-0.6B"}'
    says: num_speculative_tokens
  eagle3-loaded-as-eagle:
    twin: eagle
    flags: >-
      --speculative-config
      '{"method": "eagle", "model": "@EAGLE3-Llama-3.1-8B", "num_speculative_tokens": 2}'
  misspelt-method:
    twin: ngram
    flags: >-
      --speculative-config
      '{"method": "n-gram", "num_speculative_tokens": 5, "prompt_lookup_max": 4}'
    says: n-gram
  lookup-range-upside-down:
    twin: ngram
    flags: >-
      --speculative-config
      '{"method": "ngram", "num_speculative_tokens": 5, "prompt_lookup_max": 4,
      "prompt_lookup_min": 6}'
    says: prompt_lookup_min
  draft-on-more-cards-than-its-target:
    twin: eagle3
    flags: >-
      --speculative-config
      '{"method": "eagle3", "model": "@EAGLE3-Llama-3.1-8B", "num_speculative_tokens": 3,
      "draft_tensor_parallel_size": 2}'
    says: draft_tensor_parallel_size

memory:
  context-beyond-the-cache:
    twin: llama-8b-on-l4
    flags: --max-model-len 131072
    says: KV cache
  weights-beyond-the-card:
    twin: llama-70b-on-b200
    gpu: H100
    says: memory
  share-below-the-weights:
    twin: qwen3-32b
    flags: --gpu-memory-utilization 0.5
    says: memory
  cache-set-too-small:
    twin: llama-8b
    flags: --kv-cache-memory-bytes 1G
    says: KV cache
