- code: crash.flag-file
  order: 2030
  match: supplied chat template (?:string )?\((?P<path>.*?)\) (?:appears path-like|looks like a file path)
  cause: "`--chat-template` names {path}, which does not exist"
  fix: mount the file, and give its path inside the container
  source: made on vLLM 0.32
  sample: "ValueError: The supplied chat template string (/a.jinja) appears path-like, but doesn't exist!"
- code: crash.flag-key
  order: 2044
  match: >-
    (?:argument (?P<flag>-[^\s:/]+)\S*: \d+ validation errors? for \S+|validation errors? for (?P<config>\w+Config))
    (?P<key>\S+) (?:Unexpected keyword argument|Extra inputs are not permitted)
  cause: this vLLM does not know the key `{key}` of [[`{flag}`]][[its {config}]]
  fix: &remove-key remove that key, or correct its spelling. A newer vLLM may have renamed or dropped it
  source: https://github.com/vllm-project/vllm/pull/30708
  sample: |-
    vllm serve: error: argument --compilation-config/-cc: 1 validation error for CompilationConfig
    use_inductor
      Unexpected keyword argument [type=unexpected_keyword_argument, input_value=False]
- code: crash.flag-key
  order: 2046
  kind: broad
  match: \b(?P<config>(?:Compilation|Pass|Speculative|KVTransfer|KVEvents|EPLB|Pooler|Attention)Config)\.__init__\(\) got an unexpected keyword argument '(?P<key>\w+)'
  cause: this vLLM does not know the key `{key}` of its {config}
  fix: *remove-key
  source: Python's dataclasses
  sample: "TypeError: SpeculativeConfig.__init__() got an unexpected keyword argument 'draft'"
- code: crash.service-link
  order: 2060
  match: (?P<name>VLLM_PORT) '\S+' appears to be a URI|invalid literal for int\(\) with base 10. 'tcp://
  cause: Kubernetes set a variable[[, {name},]] to a Service's address, and the engine reads it as a port
  fix: "set `enableServiceLinks: false` on the pod, or rename the Service"
  source: https://github.com/vllm-project/vllm/issues/34199
  sample: "ValueError: VLLM_PORT 'tcp://10.43.1.39:8000' appears to be a URI."
- code: crash.flag-needs
  order: 2080
  match: 'Error: (?P<flag>--[\w-]+) requires (?P<other>--[\w-]+)'
  cause: "`{flag}` needs `{other}`"
  fix: add `{other}`, or remove `{flag}`
  source: made on vLLM 0.32
  sample: "TypeError: Error: --enable-auto-tool-choice requires --tool-call-parser"
- code: crash.parser-unknown
  order: 2090
  match: "invalid (?P<kind>tool call|reasoning) parser: (?P<name>\\S+)|Reasoning parser '(?P<other>[^']+)' not found"
  cause: this vLLM has no parser named [[{name}]][[{other}]]
  fix: use one of the names that the line lists, or a newer vLLM, or load its plugin
  source: made on vLLM 0.32
  sample: "KeyError: 'invalid tool call parser: hermez (chose from { hermes,mistral })'"
- code: crash.context-beyond-model
  order: 2100
  match: User-specified max_model_len \((?P<context>\d+)\) is greater than the derived max_model_len \(\w+=(?P<most>\d+)
  cause: >-
    `--max-model-len` is {context}, and the model was made for {most} tokens
  fix: pass `--max-model-len {most}` or less, or set the RoPE scaling that the model's card gives
  source: made on vLLM 0.32
  sample: >-
    Value error, User-specified max_model_len (32768) is greater than the derived max_model_len
    (max_position_embeddings=8192 or model_max_length=None in model's config.json).
- code: crash.batch-too-small
  order: 2110
  match: max_num_batched_tokens \((?P<batch>\d+)\) (?:is smaller than max_model_len|must be greater than or equal to max_num_seqs) \((?P<needed>\d+)\)
  cause: >-
    a batch of {batch} tokens is smaller than the context or the number of sequences, which is
    {needed}
  fix: pass `--max-num-batched-tokens {needed}`, or leave it unset
  source: https://github.com/vllm-project/vllm/pull/33109
  sample: Value error, max_num_batched_tokens (256) is smaller than max_model_len (512).
- code: crash.batch-too-small
  order: 2115
  match: Chunked prefill is disabled, but one step fits only (?P<batch>-?\d+) prompt tokens
  cause: without chunked prefill, a batch has room for only {batch} tokens, which is less than the context
  fix: raise `--max-num-batched-tokens`, or lower `--max-model-len`
  source: vLLM 0.36, config/vllm.py
  sample: >-
    Value error, Chunked prefill is disabled, but one step fits only 2044 prompt tokens with the
    configured budget and draft slots.
- code: crash.parallel-heads
  order: 2120
  match: attention heads \((?P<heads>\d+)\) must be divisible by tensor parallel size \((?P<size>\d+)\)
  cause: the model's {heads} attention heads cannot be split {size} ways
  fix: choose a `--tensor-parallel-size` that divides {heads}, and use the other GPUs with `--pipeline-parallel-size`
  source: made on vLLM 0.32
  sample: "ValueError: Total number of attention heads (32) must be divisible by tensor parallel size (3)."
- code: crash.parallel-blocks
  order: 2130
  match: (?:input|output)_size\w* ?= ?\d+.* is not divisible by|size is not aligned with the quantized weight shape
  cause: tensor parallelism cuts the quantised weights inside a block
  fix: lower `--tensor-parallel-size`; for a mixture of experts, try `--enable-expert-parallel`
  source: vLLM 0.35, distributed/utils.py
  sample: "ValueError: Weight input_size_per_partition=1856 is not divisible by group_size=128."
- code: crash.parallel-pipeline
  order: 2140
  match: Pipeline parallelism is (?:not|only) supported
  cause: vLLM cannot split this model into pipeline stages
  fix: remove `--pipeline-parallel-size`, and use `--tensor-parallel-size`
  source: vLLM 0.35, config/model.py
  sample: "NotImplementedError: Pipeline parallelism is not supported for this model."
- code: crash.parallel-experts
  order: 2150
  match: Number of experts in the model must be greater than 0
  cause: expert parallelism is on, and the model or its draft has no experts
  fix: remove `--enable-expert-parallel`
  source: vLLM 0.32, config/model.py
  sample: Value error, Number of experts in the model must be greater than 0 when expert parallelism is enabled.
- code: crash.parallel-experts
  order: 2160
  match: n_physical_experts=(?P<experts>\d+) must be divisible by [et]p_size=(?P<ranks>\d+)|EPLB currently only supports even distribution
  cause: the experts do not divide evenly among the ranks[[ ({experts} among {ranks})]]
  fix: use a number of GPUs that divides them; with `--enable-eplb`, raise `num_redundant_experts` in `--eplb-config`
  source: https://github.com/vllm-project/vllm/issues/52435
  sample: "AssertionError: n_physical_experts=256 must be divisible by ep_size=3. Adjust num_redundant_experts."
- code: crash.parallel-blocks
  order: 2170
  match: Prequant BitsAndBytes models with (?:TP|tensor parallelism) is not supported
  cause: tensor parallelism cannot split weights that bitsandbytes saved
  fix: use `--pipeline-parallel-size` in place of `--tensor-parallel-size`
  source: vLLM 0.27, model_executor/model_loader/bitsandbytes_loader.py
  sample: "ValueError: Prequant BitsAndBytes models with tensor parallelism is not supported."
- code: crash.flag-needs
  order: 2180
  match: Microbatching currently only supports .*\. (?P<backend>\w+) is not supported
  cause: "`--enable-dbo` and `--ubatch-size` cannot run on the all2all backend {backend}"
  fix: remove that flag, or choose a backend that the line names, and install its kernels
  source: https://github.com/vllm-project/vllm/issues/54493
  sample: >-
    Assertion failed, Microbatching currently only supports the deepep_low_latency and
    deepep_high_throughput all2all backend. pplx is not supported.
- code: crash.variable-value
  order: 2190
  match: VLLM_USE_V1=1 is not supported with (?P<feature>.*?)\.?$
  cause: VLLM_USE_V1=1 asks for the V1 engine, which this vLLM does not run with {feature}
  fix: unset VLLM_USE_V1, so that it falls back to V0, or use a newer vLLM
  source: https://github.com/vllm-project/vllm/issues/19461
  sample: "NotImplementedError: VLLM_USE_V1=1 is not supported with device type=cpu."
- code: crash.dtype
  order: 2250
  match: does not support float16|(?P<dtype>torch\.\w+) is not supported for quantization method
  cause: the model cannot run in [[{dtype}, ]]the type that was chosen
  fix: set `--dtype` to one that the line names
  source: vLLM 0.35, config/model.py and config/vllm.py
  sample: "Value error, torch.bfloat16 is not supported for quantization method gptq. Supported dtypes: [torch.float16]"
- code: crash.lora-rank
  order: 2270
  kind: broad
  match: LoRA rank (?P<rank>\d+) is greater than max_lora_rank (?P<most>\d+)
  cause: the adapter's rank is {rank}, and the server allows {most}
  fix: raise `--max-lora-rank` to a power of two that is {rank} or more
  source: vLLM 0.32, lora/peft_helper.py
  sample: "ValueError: LoRA rank 64 is greater than max_lora_rank 16."
