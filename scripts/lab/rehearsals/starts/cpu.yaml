# These starts serve small real models on the CPU build, so that a rehearsal can be compared with a
# real start. Those with a twin are broken. tables.py describes the format.

dense:
  chat:
    model: SmolLM2
    flags: --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M
  chat-in-float32:
    model: SmolLM2
    flags: --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M --dtype float32
  chat-without-generation-config:
    model: no-generation-config
    flags: --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M --max-num-seqs 4

context:
  chat-as-long-as-fits:
    model: SmolLM2
    flags: --enforce-eager --max-model-len auto --kv-cache-memory-bytes 32M
  chat-with-scaled-rope:
    model: SmolLM2
    flags: >-
      --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M
      --hf-overrides
      '{"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 100000}}'

parsers:
  chat-with-tools:
    model: SmolLM2
    flags: >-
      --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M --enable-auto-tool-choice
      --tool-call-parser hermes

lora:
  chat-with-an-adapter:
    model: SmolLM2
    flags: >-
      --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M --enable-lora
      --lora-modules tuned=@lora

pooling:
  embedder:
    model: MiniLM
    flags: --enforce-eager --kv-cache-memory-bytes 128M
  reranker:
    model: MiniLM-reranker
    flags: --enforce-eager --kv-cache-memory-bytes 128M
  chat-as-an-embedder:
    model: SmolLM2
    flags: >-
      --enforce-eager --max-model-len 512 --kv-cache-memory-bytes 128M --runner pooling
      --convert embed

flags:
  chat-with-a-reasoning-parser:
    twin: chat
    flags: --reasoning-parser deepseek_r1
    says: could not locate think start/end tokens
  embedder-asked-to-generate:
    twin: embedder
    flags: --runner generate
    says: --runner generate

splits:
  chat-with-nine-heads-on-two-ranks:
    twin: chat
    flags: --tensor-parallel-size 2
    says: must be divisible by tensor parallel size

quantisation:
  chat-with-an-unknown-method:
    twin: chat
    model: unknown-method
    says: Unknown quantization method

tensors:
  chat-with-a-missing-layer:
    twin: chat
    model: one-layer-more
    says: layers.30
  chat-with-a-larger-vocabulary:
    twin: chat
    model: larger-vocabulary
    says: embed_tokens
  chat-with-a-foreign-prefix:
    twin: chat
    model: compiled-prefix
    says: _orig_mod

files:
  chat-in-mistral-mode:
    twin: chat
    flags: --tokenizer-mode mistral
    says: No tokenizer file found

adapters:
  chat-with-a-rank-above-the-limit:
    twin: chat-with-an-adapter
    flags: --lora-modules tuned=@lora-rank-64
    says: greater than max_lora_rank

memory:
  chat-with-too-small-a-cache:
    twin: chat
    flags: --kv-cache-memory-bytes 4M
    says: KV cache
