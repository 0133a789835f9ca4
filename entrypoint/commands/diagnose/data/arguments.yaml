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
  order: 2048
  match: >-
    error(?: while handling|:) argument "?(?P<flag>-[^\s":/]+)[^\s":]*"?:
    (?P<reason>.*(?:Invalid JSON|function loads|parse.error|expected (?:at least )?one argument|expected value|(?:value|choice): '(?:'|\$)).*)
  cause: "the engine rejected `{flag}`: {reason}"
  fix: correct its value. An empty variable or a shell's quoting may have changed it
  source: made on vLLM 0.32
  sample: "vllm serve: error: argument --limit-mm-per-prompt: Value image=4 cannot be converted to <function loads>."
- code: crash.flag-value
  order: 2050
  match: 'error(?: while handling|:) argument "?(?P<flag>-[^\s":/]+)[^\s":]*"?: (?P<reason>.*)'
  cause: "the engine rejected `{flag}`: {reason}"
  fix: give it a value that this version accepts, which the engine's `--help` describes
  source: made on vLLM 0.32 and llama-server 11669
  sample: 'error while handling argument "--cache-type-k": Unsupported cache type: fp8'
