- code: crash.flag-file
  order: 2020
  match: 'handling argument "(?P<flag>[^"]+)":.*failed to open file ''(?P<path>[^'']*)'
  cause: "`{flag}` names {path}, which cannot be opened"
  fix: mount the file, and give its path inside the container
  source: made on llama-server 11669
  sample: "error while handling argument \"--chat-template-file\": error: failed to open file '/a.jinja'"
- code: crash.device-unknown
  order: 2040
  match: 'error while handling .*: invalid device: (?P<device>\S+)'
  cause: llama-server sees no device named {device}
  fix: give the container its GPUs and use an image built for them. `--list-devices` shows the names
  source: made on llama-server 11669
  sample: 'error while handling argument "--device": invalid device: CUDA0'
- code: crash.variable-value
  order: 2070
  match: 'error while handling environment variable "(?P<name>\w+)": (?P<reason>.*)'
  cause: the engine rejected the value of {name} ({reason})
  fix: correct or unset {name}
  source: made on llama-server 11669
  sample: 'error while handling environment variable "LLAMA_ARG_CTX_SIZE": stoi'
- code: crash.flag-value
  order: 2200
  match: 'tools setup failed: unknown tool "(?P<name>[^"]*)"'
  cause: "`--tools` names {name}, which this build does not have"
  fix: remove it, or use one of the names that the line lists
  source: https://github.com/ggml-org/llama.cpp/pull/22538
  sample: 'error: tools setup failed: unknown tool "get_datetime". available tools: read_file'
- code: crash.flag-value
  order: 2210
  kind: symptom
  match: GGML_ASSERT\(n_outputs >= 1\) failed
  cause: llama-server's batch cannot hold a token, which happens with `--batch-size 0`
  fix: leave out `--batch-size`, or raise it
  source: https://github.com/ggml-org/llama.cpp/issues/28525
  sample: "src/llama-context.cpp:2225: GGML_ASSERT(n_outputs >= 1) failed"
- code: crash.mode
  order: 2220
  kind: symptom
  match: GGML_ASSERT\(.*missing result_norm/result_embd tensor
  cause: >-
    embeddings were requested from layers that produce none, most often those of `--spec-type
    draft-mtp`
  fix: >-
    remove either that flag, or `--embeddings` and `--reranking` and their `LLAMA_ARG_` variables;
    or use a newer build
  source: https://github.com/ggml-org/llama.cpp/issues/26352
  sample: 'GGML_ASSERT(inp != nullptr && "missing result_norm/result_embd tensor") failed'
- code: crash.mode
  order: 2230
  match: vocab does not have .* [Rr]eranking will not work
  cause: "`--reranking` needs tokens that this model's vocabulary lacks"
  fix: serve a GGUF that was converted as a reranker, or remove `--reranking`
  source: llama-server 11669's own strings
  sample: "0.00.512.100 W cmn  common_init_: vocab does not have an EOS token, SEP token, or rerank prompt. Reranking will not work"
- code: crash.v-cache
  order: 2240
  match: (?:quantized V cache|V cache quantization) requires flash_attn
  cause: a quantised V cache needs flash attention, which is off
  fix: turn `--flash-attn` on, or remove `--cache-type-v`
  source: made on llama-server 9222 and 11669
  sample: "llama_init_from_model: V cache quantization requires flash_attn"
- code: crash.chat-template
  order: 2260
  match: 'chat template parsing error: (?P<reason>.*)|supplied chat template is not supported'
  cause: llama-server cannot parse the chat template[[ ({reason})]]
  fix: pass a working template with `--jinja --chat-template-file`, or use a newer build
  source: llama-server 11669's own strings
  sample: "srv init: init: chat template parsing error: unknown filter"
