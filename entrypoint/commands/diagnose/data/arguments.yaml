- code: crash.flag-unknown
  order: 2010
  match: 'error: (?:unrecognized arguments|invalid argument|unknown argument): (?P<words>.*)'
  cause: this version of the engine does not know `{words}`
  fix: >-
    remove it or correct its spelling, and give a flag and its value as two list items. An empty
    variable shifts the arguments after it. `llm-entrypoint plan` names the successor of a removed
    flag
  source: made on vLLM 0.32 and llama-server 11669
  sample: "vllm: error: unrecognized arguments: --disable-log-requests"
- code: crash.flag-value
  order: 2050
  match: 'error(?: while handling|:) argument "?(?P<flag>-[^\s":]+)"?: (?P<reason>.*)'
  cause: "the engine rejected `{flag}`: {reason}"
  fix: correct its value. An empty variable or a shell's quoting may have changed it
  source: made on vLLM 0.32 and llama-server 11669
  sample: 'error while handling argument "--cache-type-k": Unsupported cache type: fp8'
