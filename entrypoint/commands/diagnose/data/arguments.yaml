- code: crash.flag-unknown
  order: 2010
  match: 'error: (?:unrecognized arguments|invalid argument|unknown argument): (?P<words>.*)'
  cause: this version of the engine does not know `{words}`
  fix: >-
    remove or respell it, and give a flag and its value as two items; an empty variable shifts the
    words after it. `llm-entrypoint plan` names a removed flag's successor
  source: made on vLLM 0.32 and llama-server 11669
  sample: "vllm: error: unrecognized arguments: --disable-log-requests"
- code: crash.flag-value
  order: 2050
  match: 'error(?: while handling|:) argument "?(?P<flag>-[^\s":]+)"?: (?P<reason>.*)'
  cause: "the engine rejected `{flag}`: {reason}"
  fix: correct its value. An empty variable or a shell's quoting may have changed it
  source: made on vLLM 0.32 and llama-server 11669
  sample: 'error while handling argument "--cache-type-k": Unsupported cache type: fp8'
