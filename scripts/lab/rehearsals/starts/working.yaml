# These starts should come to listen. The flags follow vLLM's recipes and manual, and the weights and
# one full context fit the cards. None was run on a card. tables.py describes the format.

dense:
  llama-8b:
    model: Llama-3.1-8B
  llama-8b-on-l4:
    model: Llama-3.1-8B
    flags: --max-model-len 8192 --gpu-memory-utilization 0.95 --max-num-seqs 32
    gpu: L4
  llama-3b-on-t4:
    model: Llama-3.2-3B
    flags: --dtype half --max-model-len 8192
    gpu: T4
  llama-70b-on-b200:
    model: Llama-3.3-70B
    flags: --max-model-len 10240 --async-scheduling --no-enable-prefix-caching
    gpu: B200
  qwen2-1b-on-t4:
    model: Qwen2.5-1.5B
    flags: --enforce-eager
    gpu: T4
  qwen2-7b-on-a10g:
    model: Qwen2.5-7B
    flags: --max-model-len 16384 --served-model-name qwen --generation-config vllm
    gpu: A10G
  qwen3-8b:
    model: Qwen3-8B
  qwen3-8b-with-flashinfer:
    model: Qwen3-8B
    flags: --attention-backend FLASHINFER --kv-cache-dtype fp8
    gpu: L40S
  qwen3-8b-with-flash-attention:
    model: Qwen3-8B
    flags: --attention-backend FLASH_ATTN --max-model-len 16384
    gpu: A100-80GB
  qwen3-32b:
    model: Qwen3-32B
    flags: --gpu-memory-utilization 0.95 --max-model-len 16384
  mistral-7b:
    model: Mistral-7B
    flags: >-
      --compilation-config '{"cudagraph_mode": "PIECEWISE"}'
    gpu: A100-40GB
  gemma2-9b:
    model: gemma-2-9b
    gpu: L40S
  gemma3-1b:
    model: gemma-3-1b
    gpu: L4
  phi-4:
    model: phi-4
    flags: >-
      --model-loader-extra-config '{"enable_multithread_load": true}'
    gpu: A100-80GB

quantised:
  fp8-per-tensor:
    model: Llama-3.1-8B-FP8
    flags: --kv-cache-dtype fp8
  fp8-on-ampere:
    model: Llama-3.1-8B-FP8
    flags: --max-model-len 32768
    gpu: A10G
  fp8-blocks:
    model: Qwen3-8B-FP8
  fp8-blocks-on-l4:
    model: Qwen3-8B-FP8
    flags: --max-model-len 32768
    gpu: L4
  fp8-dynamic:
    model: Llama-3.3-70B-FP8-dynamic
    gpu: H200
  modelopt-fp8:
    model: Llama-3.3-70B-FP8
    flags: --kv-cache-dtype fp8 --max-num-batched-tokens 8192
    gpu: H200
  nvfp4:
    model: Llama-3.3-70B-NVFP4
    flags: --kv-cache-dtype fp8 --async-scheduling
    gpu: B200
  nvfp4-experts:
    model: Qwen3-30B-A3B-NVFP4
    gpu: B200
  awq-on-t4:
    model: Qwen2.5-7B-AWQ
    flags: --max-model-len 8192
    gpu: T4
  awq:
    model: Qwen3-32B-AWQ
    gpu: L40S
  gptq:
    model: Qwen2.5-7B-GPTQ
    gpu: A10G
  gptq-experts:
    model: Qwen3-30B-A3B-GPTQ
    gpu: A100-40GB
  w8a8:
    model: Llama-3.1-8B-W8A8
    gpu: A100-40GB
  w4a16:
    model: Llama-3.1-8B-W4A16
    flags: --max-model-len 32768
    gpu: L4
  mxfp4:
    model: gpt-oss-20b
  mxfp4-on-ampere:
    model: gpt-oss-20b
    flags: --max-model-len 8192
    gpu: A100-40GB
  mxfp4-on-blackwell:
    model: gpt-oss-120b
    flags: --kv-cache-dtype fp8 --max-cudagraph-capture-size 2048 --stream-interval 20
    gpu: B200
  online-fp8:
    model: Qwen3-8B
    flags: --quantization fp8
    gpu: L40S

moe:
  qwen3-30b:
    model: Qwen3-30B-A3B
  qwen3-30b-fp8:
    model: Qwen3-30B-A3B-FP8
  qwen3-30b-with-triton:
    model: Qwen3-30B-A3B
    flags: --moe-backend triton
    gpu: H200
  mixtral:
    model: Mixtral-8x7B
    gpu: H200

hybrid:
  qwen3-6-27b:
    model: Qwen3.6-27B
    flags: --reasoning-parser qwen3
    gpu: H200
  qwen3-6-27b-fp8:
    model: Qwen3.6-27B-FP8
    flags: --language-model-only --max-model-len 65536 --max-num-seqs 128
  qwen3-6-35b:
    model: Qwen3.6-35B-A3B
    flags: --enable-prefix-caching --enable-auto-tool-choice --tool-call-parser qwen3_coder
    gpu: H200
  qwen3-next:
    model: Qwen3-Next-80B
    flags: --tensor-parallel-size 4
    gpu: H200:4
  nemotron-nano:
    model: Nemotron-3-Nano-30B
    flags: --async-scheduling --max-num-seqs 256 --reasoning-parser nemotron_v3
    gpu: H200
  granite-tiny:
    model: granite-4.0-h-tiny
    flags: --max-num-seqs 64
    gpu: L40S
  mamba-codestral:
    model: Mamba-Codestral-7B
    flags: --max-model-len 16384 --max-num-seqs 32

mla:
  deepseek-lite:
    model: DeepSeek-V2-Lite
  deepseek-lite-on-ampere:
    model: DeepSeek-V2-Lite
    flags: --max-model-len 32768
    gpu: A100-80GB
  deepseek-lite-on-blackwell:
    model: DeepSeek-V2-Lite
    flags: --attention-backend CUTLASS_MLA
    gpu: B200
  deepseek-r1:
    model: DeepSeek-R1
    flags: >-
      --tensor-parallel-size 8 --enable-expert-parallel --reasoning-parser deepseek_r1
      --enable-auto-tool-choice --tool-call-parser deepseek_v3
    gpu: H200:8

vision:
  qwen2-vl:
    model: Qwen2.5-VL-7B
    flags: >-
      --max-model-len 32768 --limit-mm-per-prompt '{"image": 2, "video": 0}'
    gpu: L40S
  qwen2-vl-awq:
    model: Qwen2.5-VL-7B-AWQ
    flags: >-
      --max-model-len 16384 --mm-processor-kwargs '{"max_pixels": 1003520}'
    gpu: A10G
  qwen3-vl:
    model: Qwen3-VL-8B
    flags: --max-model-len 128000 --async-scheduling
  qwen3-vl-with-a-whole-encoder-on-each-card:
    model: Qwen3-VL-8B
    flags: --tensor-parallel-size 2 --mm-encoder-tp-mode data
    gpu: H100:2
  gemma3-27b:
    model: gemma-3-27b
    flags: --max-model-len 32768
    gpu: H200
  gemma4-31b:
    model: gemma-4-31B
    flags: >-
      --max-model-len 32768 --reasoning-parser gemma4
      --enable-auto-tool-choice --tool-call-parser gemma4
    gpu: H200
  llama4-scout:
    model: Llama-4-Scout
    flags: --tensor-parallel-size 8 --max-model-len 131072
    gpu: H100:8
  llava:
    model: llava-1.5-7b
    gpu: A100-40GB

audio:
  whisper:
    model: whisper-medium
    gpu: L4:2
  qwen2-audio:
    model: Qwen2-Audio-7B
    flags: >-
      --max-model-len 4096 --limit-mm-per-prompt '{"audio": 2}'
    gpu: L40S

pooling:
  bge-embedder:
    model: bge-large
    gpu: T4
  bge-reranker:
    model: bge-reranker-v2-m3
    gpu: L4
  qwen3-embedder:
    model: Qwen3-Embedding-0.6B
    flags: --runner pooling --max-model-len 8192
    gpu: A10G
  converted-to-an-embedder:
    model: Qwen2.5-1.5B
    flags: --runner pooling --convert embed
    gpu: L4

lora:
  llama-with-an-adapter:
    model: Llama-3.1-8B
    flags: --enable-lora --lora-modules sql=@lora-llama-8b
  llama-with-two-adapters:
    model: Llama-3.1-8B
    flags: >-
      --enable-lora --max-loras 2 --max-lora-rank 64 --max-model-len 32768
      --lora-modules sql=@lora-llama-8b chat=@lora-llama-8b-rank-64
    gpu: L40S
  qwen3-with-an-adapter:
    model: Qwen3-8B
    flags: --enable-lora --lora-modules chat=@lora-qwen3-8b
    env: {VLLM_ALLOW_RUNTIME_LORA_UPDATING: "1"}
  awq-with-an-adapter:
    model: Qwen2.5-7B-AWQ
    flags: --enable-lora --lora-modules chat=@lora-qwen2.5-7b
    gpu: A10G
  fp8-experts-with-an-adapter:
    model: Qwen3-30B-A3B-FP8
    flags: --enable-lora --lora-modules tuned=@lora-qwen3-30b
  experts-with-an-adapter:
    model: Qwen3-30B-A3B
    flags: --enable-lora --lora-modules chat=@lora-qwen3-30b
    gpu: H200
  vision-with-an-adapter:
    model: Qwen2.5-VL-7B
    flags: --max-model-len 32768 --enable-lora --lora-modules ocr=@lora-qwen2.5-vl-7b
  sharded-adapter:
    model: Llama-3.3-70B
    flags: >-
      --tensor-parallel-size 4 --enable-lora --fully-sharded-loras
      --lora-modules chat=@lora-llama-70b
    gpu: H100:4

draft:
  ngram:
    model: Llama-3.1-8B
    flags: >-
      --speculative-config
      '{"method": "ngram", "num_speculative_tokens": 5, "prompt_lookup_max": 4}'
  eagle:
    model: Llama-3.1-8B
    flags: >-
      --speculative-config
      '{"method": "eagle", "model": "@EAGLE-Llama-3.1-8B", "num_speculative_tokens": 2}'
  eagle3:
    model: Llama-3.1-8B
    flags: >-
      --speculative-config
      '{"method": "eagle3", "model": "@EAGLE3-Llama-3.1-8B", "num_speculative_tokens": 3}'
  small-model:
    model: Qwen3-8B
    flags: >-
      --speculative-config
      '{"method": "draft_model", "model": "@Qwen3-0.6B", "num_speculative_tokens": 4}'
  qwen-mtp:
    model: Qwen3.6-27B
    flags: >-
      --max-num-seqs 64 --speculative-config '{"method": "mtp", "num_speculative_tokens": 1}'
    gpu: H200
  deepseek-mtp:
    model: DeepSeek-R1
    flags: >-
      --tensor-parallel-size 8
      --speculative-config '{"method": "mtp", "num_speculative_tokens": 1}'
    gpu: H200:8

tp:
  llama-70b-on-four:
    model: Llama-3.3-70B
    flags: --tensor-parallel-size 4
    gpu: H100:4
  llama-70b-on-eight:
    model: Llama-3.3-70B
    flags: --tensor-parallel-size 8 --max-model-len 32768 --disable-custom-all-reduce
    gpu: A100-40GB:8
  qwen2-on-four:
    model: Qwen2.5-7B
    flags: --tensor-parallel-size 4 --dtype half
    gpu: T4:8
  awq-on-four:
    model: Qwen3-32B-AWQ
    flags: --tensor-parallel-size 4
    gpu: A10G:8
  awq-groups-on-two:
    model: Qwen2.5-1.5B-AWQ
    flags: --tensor-parallel-size 2
    gpu: L4:4
  fp8-blocks-on-two:
    model: Qwen2.5-1.5B-FP8
    flags: --tensor-parallel-size 2
    gpu: L4:4
  qwen3-235b:
    model: Qwen3-235B-A22B
    flags: --tensor-parallel-size 4
    gpu: H200:4
  gpt-oss-120b:
    model: gpt-oss-120b
    flags: --tensor-parallel-size 2 --no-enable-prefix-caching
    gpu: H100:2
  decode-context-parallel:
    model: Qwen3-30B-A3B
    flags: --tensor-parallel-size 8 --decode-context-parallel-size 2
    gpu: H100:8

pipeline:
  two-stages:
    model: Qwen3-32B
    flags: --pipeline-parallel-size 2 --max-model-len 16384
    gpu: L40S:2
  stages-of-four-cards:
    model: Llama-3.3-70B
    flags: --pipeline-parallel-size 2 --tensor-parallel-size 4
    gpu: L40S:8
  uneven-stages:
    model: Qwen3-8B
    flags: --pipeline-parallel-size 2
    gpu: L4:2
    env: {VLLM_PP_LAYER_PARTITION: "19,17"}

dp:
  two-replicas:
    model: Qwen3-8B
    flags: --data-parallel-size 2
    gpu: H100:2

ep:
  experts-across-replicas:
    model: Qwen3-30B-A3B
    flags: --data-parallel-size 4 --enable-expert-parallel
    gpu: H100:4
  experts-across-cards:
    model: Mixtral-8x7B
    flags: --tensor-parallel-size 2 --enable-expert-parallel
    gpu: A100-80GB:2

context:
  yarn:
    model: Qwen3-8B
    flags: >-
      --max-model-len 131072
      --hf-overrides
      '{"max_position_embeddings": 131072,
      "rope_parameters": {"rope_type": "yarn", "factor": 4.0,
      "original_max_position_embeddings": 32768, "rope_theta": 1000000}}'
  weights-partly-on-the-host:
    model: Llama-3.3-70B
    flags: --max-model-len 4096 --cpu-offload-gb 70
  as-long-as-fits:
    model: Llama-3.1-8B
    flags: --max-model-len auto
    gpu: A10G
  a-quarter-million:
    model: Qwen3-VL-8B
    flags: --kv-cache-dtype fp8 --language-model-only --max-num-batched-tokens 16384

parsers:
  hermes-tools:
    model: Qwen3-8B
    flags: --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3
  llama-tools:
    model: Llama-3.1-8B
    flags: --enable-auto-tool-choice --tool-call-parser llama3_json
  harmony-tools:
    model: gpt-oss-20b
    flags: --enable-auto-tool-choice --tool-call-parser openai
    gpu: H200
  think-tags:
    model: Qwen3-8B
    flags: >-
      --reasoning-parser deepseek_r1 --structured-outputs-config '{"backend": "xgrammar"}'
