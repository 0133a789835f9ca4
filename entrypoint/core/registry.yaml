# Every finding's code, by topic. docs/findings.md is generated from this; see pages.py.

The start:
  machine:
    levels: [info]
    cause: The CPUs, memory and /dev/shm that this container has.
    limits: >-
      In a container that is already serving, `plan` does not count the running engine's memory as
      used.
  engine:
    levels: [info]
    cause: The engine's version and build, and how well we know it.
    limits: A newer, undated or edited vLLM is sized as the nearest release that was checked.
  engine.record:
    levels: [info]
    cause: The record that `prepare` wrote is not of the vLLM that is installed now.
    fix: Run `llm-entrypoint prepare` after the last change to the image.
    limits: Until then, a scan of the source and the version's tables serve.
  engine.library:
    levels: [error]
    cause: The loader cannot start llama-server, as a library is absent or of another version.
    fix: For `libcuda.so.1`, give the container a GPU or use the CPU image. Else mend the image.
  model:
    levels: [info]
    cause: The model's shape and size, from its headers.
  gpu:
    levels: [info]
    cause: The GPUs that this start will use.
    limits: NVIDIA's are read through NVML, and AMD's from the kernel's files.
  identity:
    levels: [info]
    cause: The UID has no name, and this is the HOME and USER in force.
  memory:
    levels: [info]
    cause: The memory that this start is expected to hold, term by term.
    limits: The overheads are estimates.
  threads.inputs:
    levels: [info]
    cause: The figures from which the thread count follows.
  summary:
    levels: [info]
    cause: >-
      The verdict, the changes, the memory, what becomes of the start as asked, and both versions.
    limits: >-
      `as_asked` is a forecast, and may rest on an estimate that would not earn a refusal.
  exec:
    levels: [info]
    cause: The command that takes over.
  skipped:
    levels: [info]
    cause: >-
      `PREFLIGHT_SKIP` left a finding alone.
  change.withheld:
    levels: [warning]
    cause: A change of ours would have brought a refusal or a likely failure, so it was not made.
    fix: Follow the line's fix, and the next start gets the change.
  skip.unknown:
    levels: [warning]
    cause: >-
      `PREFLIGHT_SKIP` holds a word that names no code and no conflict.
    fix: Use the code shown.
  mode.observe:
    levels: [info]
    cause: >-
      `PREFLIGHT_MODE=observe` is in force, so nothing is applied. The `memory` lines that follow
      are of the start as asked.
  mode.strict:
    levels: [error]
    cause: There is a warning, and `PREFLIGHT_MODE=strict` is in force.
    fix: Follow the warning's fix, or skip its code.
    limits: A newer engine can bring new warnings to a start that works.
  probe.failed:
    levels: [warning]
    cause: A probe failed or passed its deadline. The checks that need it are skipped.
    fix: If the start fails, report it with a snapshot.
  rule.failed:
    levels: [warning]
    cause: A rule raised an exception. The other rules still apply.
    fix: Report it, with a snapshot.
  init.missing:
    levels: [warning]
    cause: >-
      `PREFLIGHT_INIT` is set, and tini is not on PATH.
    fix: Install tini in the image.
  router:
    levels: [info]
    cause: No model was given, so llama-server routes among its cached ones.
  prepare:
    levels: [info]
    cause: What `prepare` did for an engine.
  prepare.partial:
    levels: [warning]
    cause: >-
      `prepare` could not write vLLM's bytecode, or inspect its model classes.
    fix: Run it as the owner of the engine's files.
    limits: Starts are slower, and otherwise the same.
  prepare.failed:
    levels: [warning]
    cause: The engine could not be asked, or its record could not be written.
    fix: Mend the cause shown, and run `llm-entrypoint prepare` again.
    limits: Starts still work, on weaker evidence.

Arguments:
  args.command:
    levels: [info]
    cause: The engine's command was repeated, or joined to its arguments.
    fix: Name it once, one word an item.
  args.joined:
    levels: [change]
    cause: One list item holds several words, or none.
    fix: Write one bare word an item.
    limits: Text and JSON values are never split.
  args.equals:
    levels: [change, warning]
    cause: llama-server does not take `--flag=value`.
    fix: Write the value as the next item.
  args.quotes:
    levels: [change, warning]
    cause: A value has quotes or spaces around it, which only a shell would remove.
    fix: Leave them out.
    limits: Free text, such as a chat template, is left alone.
  args.switch:
    levels: [change, warning]
    cause: A switch was given `true` or `false`.
    fix: Write `--flag` or `--no-flag`.
  args.number:
    levels: [change, warning]
    cause: A number is spelt as `1Gi`, `90%` or the like, which the engine rejects or misreads.
    fix: Use the form shown.
    limits: Only the flags that sizing reads are judged.
  args.spelling:
    levels: [change, warning]
    cause: A value is spelt as `fp32`, `key=4` or a Python literal, where the engine wants another form.
    fix: Use the form shown.
  args.variable:
    levels: [change, warning, error]
    cause: >-
      `$(NAME)` or `$NAME` was never expanded.
    fix: Define it in the container's own `env`, or write the value.
    limits: It refuses only in the model or a number, and never under `check`.
  args.translated:
    levels: [change, warning]
    cause: A flag belongs to KServe's own server or to the other engine.
    fix: Use this engine's name for it.
  args.removed:
    levels: [change, warning, error]
    cause: This version of the engine lacks the flag.
    fix: Use its successor, or remove it.
    limits: >-
      A vLLM that is newer, undated or edited gets only a warning, unless `prepare` recorded its
      flags.
  args.unknown:
    levels: [warning]
    cause: The engine does not list the flag. It is passed on.
    fix: Check its spelling.
    limits: A plugin may add flags, and a scan of the source may miss one.
  args.model:
    levels: [change]
    cause: The model is named more than once.
    fix: Name it once.
  args.stray:
    levels: [warning, error]
    cause: A word belongs to no flag.
    fix: Remove it, or put it after its flag.
    limits: Beside a flag whose arity is unknown, it only warns.
  args.invalid:
    levels: [warning, error]
    cause: The engine would reject a value.
    fix: Use the value shown.
    limits: >-
      Of a vLLM without a record, only the choices of `--dtype`, `--runner`, `--task` and
      `--uvicorn-log-level` are known. An installed llama-server is asked about a suspect value.
  args.path:
    levels: [warning, error]
    cause: A flag names a file or a folder that is absent, unreadable or of the wrong kind.
    fix: Mount it, and give its path inside the container.
    limits: >-
      Not checked under `--machine` or `check`. It only warns of an absent file that a sidecar may
      write in time, such as an adapter or vLLM's certificate.
  args.no-such-name:
    levels: [warning, error]
    cause: The engine has no parser, quantisation method, device or tool of that name.
    fix: Use the name shown, or a newer engine.
    limits: >-
      Beside a plugin it only warns, as it does for a vLLM that has no record and is not a checked
      release. Quantisation methods need the record. A tool only warns.
  args.conflict:
    levels: [change, warning, error]
    cause: One setting needs or excludes another.
    fix: Use the values shown.
    limits: Only the listed conflicts are known. Each can be skipped by its own name.
    conflicts:
      tool-parser: >-
        vLLM's `--enable-auto-tool-choice` needs `--tool-call-parser`.
      reasoning-parser: >-
        vLLM's `--enable-reasoning` needs `--reasoning-parser`.
      log-outputs: >-
        vLLM's `--enable-log-outputs` needs `--enable-log-requests`.
      lora-modules: >-
        vLLM's `--lora-modules` needs `--enable-lora`.
      request-metrics: >-
        vLLM's `--enable-per-request-metrics` excludes `--disable-log-stats`.
      unquantized-weights: >-
        vLLM's `--quantization` asks for AWQ or GPTQ, and the weights are not quantised.
      quantization-method: >-
        vLLM's `--quantization` names another method than the checkpoint's own.
      v1-on-cpu: >-
        `VLLM_USE_V1=1` is set on a CPU, where this vLLM does not run its V1 engine.
      v1-on-old-gpu: >-
        `VLLM_USE_V1=1` is set on GPUs below compute capability 8.0, where this vLLM does not run
        its V1 engine.
      lmcache-hybrid: >-
        vLLM's `LMCacheConnectorV1` cannot serve a model with both attention and recurrent layers.
      expandable-connector: >-
        vLLM rejects a KV connector beside `expandable_segments:True`.
      expandable-all-reduce: >-
        vLLM's custom all-reduce may fail beside `expandable_segments:True`.
      expert-parallel: >-
        vLLM's `--enable-expert-parallel` needs a model with experts.
      dbo-backend: >-
        vLLM's `--enable-dbo` needs an all2all backend such as DeepEP.
      batch-below-sequences: >-
        vLLM's `--max-num-batched-tokens` is less than `--max-num-seqs`.
      batch-below-context: >-
        vLLM's `--max-num-batched-tokens` is less than the context, and prefill is not chunked.
      flash-attn-off: >-
        llama-server's quantised V cache needs flash attention, which is turned off.
      flash-attn-unset: >-
        llama-server's quantised V cache needs flash attention, which this build leaves off by
        default. The launcher adds `--flash-attn`.
      projector-width: >-
        llama-server's `--mmproj` is for a model of another width.
      mtp-layers: >-
        llama-server's `--spec-type draft-mtp` needs a model with MTP layers.
      mtp-embeddings: >-
        An older llama-server aborts on `--spec-type draft-mtp` beside `--embeddings` or
        `--reranking`.
      ssl-cert-missing: >-
        llama-server serves plain HTTP if it has `--ssl-key-file` without `--ssl-cert-file`.
      ssl-key-missing: >-
        llama-server serves plain HTTP if it has `--ssl-cert-file` without `--ssl-key-file`.
  args.config-file:
    levels: [change, warning, error]
    cause: >-
      The engine would ignore or reject its `--config`, or a line of it; or that file or a preset is
      a pipe or a device.
    fix: Correct that line or path.
    limits: >-
      `check` does not see the file.

Environment and identity:
  env.service-link:
    levels: [change]
    cause: >-
      Kubernetes set `VLLM_PORT=tcp://…` or the like for a Service, and the engine would crash on
      it.
    fix: >-
      Set `enableServiceLinks: false`, or rename the Service.
  env.removed:
    levels: [info, change, warning]
    cause: This version ignores or rejects the variable.
    fix: Unset it.
    limits: >-
      `VLLM_ATTENTION_BACKEND` never becomes a flag, as vLLM may reject that backend.
  env.empty:
    levels: [change, warning]
    cause: A `LLAMA_ARG_` variable is empty.
    fix: Unset it.
  env.number:
    levels: [change, warning, error]
    cause: A variable must be a whole number.
    fix: Give one, or unset it.
    limits: Only thread counts and vLLM's commonest variables are judged.
  env.debugging:
    levels: [warning]
    cause: A debugging variable slows the start.
    fix: Set it to 0.
  env.unknown:
    levels: [warning]
    cause: A `PREFLIGHT_` variable is not a setting.
    fix: Use the name shown.
  tcmalloc:
    levels: [info, change]
    cause: tcmalloc is preloaded for vLLM, unless another allocator is.
    fix: Preload the allocator that you prefer.
  identity.user:
    levels: [change]
    cause: The UID has no name, and torch looks one up.
    fix: Set `USER`.
  identity.home:
    levels: [change, warning]
    cause: The home folder is unset or not writable.
    fix: Set `HOME` to a writable folder.
    limits: >-
      The new one does not survive the container. It holds links to what the old one has, so all of
      that stays readable.
  identity.tmpdir:
    levels: [change, warning]
    cause: No temporary folder is writable.
    fix: Mount one at `/tmp`.
    limits: Python also tries the working directory.
  identity.folder:
    levels: [warning]
    cause: A folder that the plan needs could not be created.
    fix: Mount a writable volume at `/tmp`.
  identity.cache:
    levels: [warning]
    cause: >-
      A compile cache is not writable, and was moved. What it holds stays readable, through links.
    fix: Make the mount writable for this UID.
  identity.noexec:
    levels: [warning]
    cause: The folder for compiled kernels is on a `noexec` mount, from which they cannot be loaded.
    fix: >-
      Mount it with `exec`, as in `--tmpfs /tmp:exec`, or name another volume in `PREFLIGHT_CACHE`.
  kserve.name:
    levels: [change]
    cause: The model is served under the InferenceService's name.
    fix: Pass a name of your own.
  kserve.port:
    levels: [info, change]
    cause: >-
      No port is given under KServe. Knative's `PORT` is followed; without it, the engine keeps its
      default.
    fix: Pass the port that the container declares as `--port`, or 8080 if it declares none.
  listen.host:
    levels: [info, warning]
    cause: >-
      llama-server's default address is loopback, which a probe or a published port cannot reach.
    fix: Pass `--host 0.0.0.0`, with an `--api-key`. To stay on loopback, skip this code.
    limits: >-
      The official server images set `LLAMA_ARG_HOST` themselves. `check` cannot see another image's
      variables, so there it is only a note.
  listen.unavailable:
    levels: [warning]
    cause: The port is taken or privileged, or the host is not an address of this container's.
    fix: Pass another `--port`, or `--host 0.0.0.0`.
    limits: Not tried for a host name, or under `--machine` or `check`.
  listen.loopback:
    levels: [warning]
    cause: >-
      `--host` names an address that a probe or a published port cannot reach.
    fix: Pass `--host 0.0.0.0`.
    limits: A sidecar's proxy or the host's network can reach it.

The model file:
  config.applied:
    levels: [change]
    cause: A key of the model file was applied.
  config.overridden:
    levels: [info]
    cause: A key of the model file lost to a flag or a variable.
  config.ignored:
    levels: [info]
    cause: A key belongs to a cluster, not to one container.
  config.unknown-key:
    levels: [warning]
    cause: A key is unknown, and is ignored.
    fix: Use the key shown.
  config.invalid:
    levels: [warning, error]
    cause: The model file cannot be read, or a value has the wrong type.
    fix: Correct that line.
  config.engine:
    levels: [info]
    cause: llama-server takes these settings from its own `config.ini`.
  config.conflict:
    levels: [error]
    cause: The model file contradicts itself.
    fix: Correct `num_gpus`.

The model's files:
  model.found:
    levels: [change]
    cause: The path or id that your reference means, or the default model.
    fix: Name the model itself.
  model.missing:
    levels: [warning, error]
    cause: No model was given, or nothing is at its path.
    fix: Mount it, and give the path inside the container.
    limits: It only warns where a flag that we do not know may hide the model, or a router can download one.
  model.ambiguous:
    levels: [warning, error]
    cause: The folder holds several models.
    fix: Name one.
    limits: The search goes five folders deep.
  model.pending:
    levels: [info, warning]
    cause: A modelcar has not linked the model yet.
    fix: Wait, or raise `PREFLIGHT_WAIT`.
  model.unreadable:
    levels: [warning, error]
    cause: Permission to read the model is denied.
    fix: Run `chmod -R a+rX`; for a modelcar, give both containers one `runAsUser`.
  model.empty:
    levels: [warning, error]
    cause: A file that this start reads is empty.
    fix: Download it again.
  model.truncated:
    levels: [warning, error]
    cause: A file is shorter than its header says.
    fix: Download it again, and check that the disk has room.
    limits: A file of the right length with damaged data passes.
  model.corrupt:
    levels: [warning, error]
    cause: A file's header is damaged.
    fix: Download it again.
    limits: Tensor data is never read.
  model.error-page:
    levels: [warning, error]
    cause: A file is a saved web or error page.
    fix: Download it from its `/resolve/` URL, with a token if the model is gated.
  model.lfs-pointer:
    levels: [warning, error]
    cause: A file is a Git LFS pointer.
    fix: Run `git lfs pull`, or use `hf download`.
  model.shard-missing:
    levels: [warning, error]
    cause: The index or the numbering names a file that is absent.
    fix: Download it into the same folder.
    limits: Where this vLLM may load without the file, it only warns.
  model.no-weights:
    levels: [warning, error]
    cause: The folder has no weights that this load format reads.
    fix: Download them.
    limits: Where a loader or the model's own code may find them elsewhere, it only warns.
  model.no-config:
    levels: [warning, error]
    cause: The folder has no config.json or params.json.
    fix: Download it beside the weights.
    limits: On a vLLM that was not checked, it only warns.
  model.no-tokenizer:
    levels: [warning, error]
    cause: The folder has no tokenizer files.
    fix: Download them, or pass `--tokenizer`.
    limits: Where the model's own code or another format may supply one, it only warns.
  model.config-invalid:
    levels: [warning, error]
    cause: vLLM would reject a JSON file of the model.
    fix: Correct it, and save it as UTF-8 without a BOM.
  model.too-new:
    levels: [warning, error]
    cause: >-
      The installed engine does not know the model's type, architecture, projector or pre-tokenizer.
    fix: Use an image with a newer engine.
    limits: >-
      Beside a plugin it only warns, as it does for a vLLM that has no record and is not a checked
      release. A llama-server behind a wrapper script is not searched.
  model.format:
    levels: [warning, error]
    cause: This engine cannot read the model's format.
    fix: Use the other engine, or convert the model.
    limits: A plugin may read it, if we cannot tell so from its name.
  model.limit:
    levels: [warning, error]
    cause: A file is past a limit on what we read.
    fix: Download it again.
    limits: >-
      It refuses only where the format or the file's size rules the figure out. Otherwise the model
      starts unsized.
  model.remote-code:
    levels: [warning, error]
    cause: >-
      `auto_map` names code that is absent or not trusted.
    fix: Download it, or pass `--trust-remote-code`.
    limits: vLLM may have the class itself.
  model.duplicate-weights:
    levels: [info, warning]
    cause: The folder holds consolidated and sharded weights together.
    fix: Delete one set.
  model.no-chat-template:
    levels: [warning]
    cause: The model has no chat template, so chat requests will fail.
    fix: Pass a template.
    limits: The engine may bring one for this family.
  model.tensor-names:
    levels: [warning]
    cause: vLLM before 0.6.5 needs a `model.` prefix on tensor names.
    fix: Upgrade vLLM.
  model.remote:
    levels: [info]
    cause: The engine fetches or assembles the model itself, so it is not sized.
  model.drafter:
    levels: [info]
    cause: The draft model that speculative decoding names, or why it could not be sized.
    limits: Medusa and MLP speculators are not sized.
  lora.rank:
    levels: [change, warning, error]
    cause: An adapter's rank is above `--max-lora-rank`, or vLLM does not take that value.
    fix: Pass the rank shown, or leave the flag unset.
    limits: Adapters that are loaded while serving are not seen, nor those of a manifest.
  lora.unread:
    levels: [info]
    cause: An adapter could not be read, so its rank is not checked.
  model.unsized:
    levels: [warning]
    cause: The model could not be read or sized.
    fix: >-
      Set the context and the cache size yourself, or give a local copy. Where the hub denies it, check
      the name and `HF_TOKEN`.
  model.estimated:
    levels: [info]
    cause: The model's family was not verified against vLLM, so its sizes are estimates.
    limits: It is neither refused nor spread over GPUs for size.
  mode.embed:
    levels: [change]
    cause: llama-server needs `--embeddings` for an embedding model.
  mode.rerank:
    levels: [change]
    cause: llama-server needs `--reranking` for a model with a ranking head.
  mode.pooling:
    levels: [warning]
    cause: >-
      The model names no pooling, so `/v1/embeddings` fails and `/embedding` returns one vector a
      token.
    fix: Pass the `--pooling` that the model's card names.
  mode.not-a-reranker:
    levels: [warning]
    cause: >-
      `--reranking` is set, and the model has no ranking head.
    fix: Serve a reranker, or pass `--embeddings`.

Memory:
  context.sized:
    levels: [change, warning]
    cause: The model's full context does not fit, or may not.
    fix: Give it more memory, or pass the context that you want.
    limits: Pods that must agree get only a warning.
  context.minimum:
    levels: [warning, error]
    cause: Less than `PREFLIGHT_MIN_CONTEXT` fits.
    fix: Give it more memory, or lower the minimum.
    limits: What fits on a GPU is an estimate. For an unverified family it only warns.
  context.beyond-model:
    levels: [warning, error]
    cause: The context is longer than the model was trained on.
    fix: Use the length shown.
    limits: Where versions or configs derive the length in other ways, it only warns.
  kv.sized:
    levels: [change]
    cause: vLLM's KV cache on CPU is sized to the container.
    fix: Pass `--kv-cache-memory-bytes` to choose yourself.
    limits: For a model that we cannot read, vLLM gets a fraction and measures for itself.
  batch.sized:
    levels: [change]
    cause: On CPU, a default batch of pictures or of prompt logprobs would not fit.
    fix: Pass `--max-num-batched-tokens`, or set `TORCHDYNAMO_DISABLE=0`, to choose yourself.
  media.cache:
    levels: [change]
    cause: vLLM's cache of processed pictures and sound would outgrow the container.
    fix: Pass `--mm-processor-cache-gb` to choose yourself.
  sequences.sized:
    levels: [change, warning]
    cause: Memory, CPUs or recurrent state serve fewer sequences than the default.
    fix: Pass `--max-num-seqs` to choose yourself.
    limits: On a GPU, it only warns of a count that you set, or for a model that we cannot size for sure.
  batch.sized:
    levels: [change]
    cause: Each input of an embedder must fit one micro-batch.
    fix: Pass `--ubatch-size` to choose yourself.
  weights.repack:
    levels: [change]
    cause: llama-server's repacked copy of the weights would not fit, so they stay mapped.
    fix: Give it more memory, or pass `--repack`.
  cache.prompt:
    levels: [change]
    cause: llama-server's prompt cache would outgrow the limit.
    fix: Give it more memory, or a smaller context.
  cache.checkpoints:
    levels: [change]
    cause: llama-server's checkpoints would outgrow the limit.
    fix: Give it more memory, or a smaller context.
  memory.kv-cache:
    levels: [info, warning, error]
    cause: The KV cache does not fit, or does not hold the context.
    fix: Ask for a shorter context.
    limits: >-
      It refuses only for a verified family, on a floor that needs no estimate. A fit within
      our error is information.
  memory.weights:
    levels: [warning, error]
    cause: The weights exceed the GPU; or the memory limit, where they are mapped.
    fix: Use more or larger GPUs, more memory, or a smaller model.
    limits: It refuses only for a verified family, with no flag that moves weights.
  memory.too-small:
    levels: [warning, error]
    cause: The weights, the KV cache and vLLM itself exceed the memory limit.
    fix: Set the limit shown.
    limits: It refuses only for a verified family.
  memory.tight:
    levels: [warning]
    cause: The engine may be killed under load.
    fix: Set the limit shown.
    limits: The estimate is for the worst hour, and runs high.
  memory.no-limit:
    levels: [info]
    cause: The container has no memory limit, so it is sized for what the host has free.
    fix: Set a limit, or give `PREFLIGHT_MEMORY` the pod's request through the Downward API.
    limits: A container cannot see its request.
  memory.leftover:
    levels: [info, warning]
    cause: >-
      Files that an earlier container left in a memory `emptyDir` or /dev/shm stay charged to the pod.
      They are taken off the budget.
    fix: Delete the files, or the pod.
    limits: >-
      The pod's own cgroup is hidden, so its limit is told from the volumes' sizes. Volumes that hold
      enough to be the model do not warn.
  memory.fraction:
    levels: [info, change, warning, error]
    cause: >-
      `--gpu-memory-utilization`, or its default, asks for more than is free.
    fix: Lower it, or stop what else uses the GPU.
    limits: Free memory is read once, before the engine starts.
  memory.share:
    levels: [change, warning]
    cause: >-
      `PREFLIGHT_GPU_MEMORY`, a fraction in `num_gpus` or an MPS limit gives this start a part of
      each GPU.
    fix: Leave the engine's own sizes unset, or raise the share.
    limits: A limit that is set only on the MPS daemon is not seen.
  memory.page-cache:
    levels: [warning]
    cause: vLLM counts page cache as used, and may refuse your KV size on a cold start.
    fix: Leave the size unset.
  memory.gpu:
    levels: [warning, error]
    cause: The layers that you asked llama-server to offload exceed the GPU.
    fix: Leave out `--n-gpu-layers`.
    limits: WSL, and backends other than CUDA and ROCm, can spill into the host, and only warn.
  memory.host:
    levels: [warning, error]
    cause: Offload or LMCache exceeds the host's memory.
    fix: Offload less, or set the limit shown.
    limits: It refuses only on what is allocated at the start.
  memory.numa:
    levels: [warning]
    cause: A bound worker exceeds its NUMA node.
    fix: Use tensor parallelism over the nodes.
  memory.router:
    levels: [warning]
    cause: Routed models together can outgrow the limit.
    fix: Pass `--models-max`, and set sizes in the presets.
    limits: At most 16 models are read.
  memory.logprobs:
    levels: [info]
    cause: On CPU, a long request for prompt logprobs may not fit.
    fix: If clients ask for them, set the limit shown.
  memory.unsized:
    levels: [info]
    cause: A flag moves memory in a way that we do not follow, so no size is refused.
  offload.unmodelled:
    levels: [info]
    cause: Speculation, or a flag that we do not follow, makes llama-server's size unknown.
  offload.fit:
    levels: [info]
    cause: llama-server's own `--fit` places the layers and chooses the context.
    limits: The figures are our prediction; its log has the outcome.
  offload.steered:
    levels: [change]
    cause: llama-server's `--fit` is told your minimum context, or your share of the GPU.
    fix: Pass `--fit-ctx` or `--fit-target` to choose yourself.
  offload.sized:
    levels: [change]
    cause: The layers, experts and GPUs that were chosen for a llama-server without `--fit`.
    fix: Pass `--n-gpu-layers` to choose yourself.
  shm.small:
    levels: [warning, error]
    cause: >-
      `/dev/shm` is too small for vLLM's worker processes.
    fix: Use `--shm-size`, or a memory `emptyDir`.
    limits: It refuses only where vLLM checks the room itself, from 0.27; never under Ray.

CPUs:
  threads.sized:
    levels: [info, change]
    cause: The thread count follows the CPU quota.
    fix: Set the count yourself.
  threads.too-many:
    levels: [warning]
    cause: There are more threads than CPUs to run them.
    fix: Use the count shown.
  threads.too-few:
    levels: [warning]
    cause: There are fewer threads than slots, and CPUs to spare.
    fix: Use the count shown.
  threads.binding:
    levels: [change, warning]
    cause: vLLM's thread binding names CPUs that we lack or share, or costs too much here.
    fix: Give the pod whole CPUs and a larger `/dev/shm` to keep a binding.
  threads.capped:
    levels: [warning]
    cause: The limit on processes is low for a host with this many CPUs.
    fix: Raise it.
    limits: The count of threads is an upper estimate.
  threads.grammar-pool:
    levels: [warning]
    cause: vLLM's pool for compiling grammars follows the host's CPUs.
    fix: Set `PYTHON_CPU_COUNT`.
    limits: That needs Python 3.13 or later.
  process.layout:
    levels: [change]
    cause: vLLM runs with one process fewer; or with V0, on 0.9.1 without IPEX.
    fix: Set the variable yourself.
  compile.eager:
    levels: [change]
    cause: The pod is small, or has no compiler, so vLLM does not compile the model.
    fix: Pass `--no-enforce-eager` to compile.
    limits: With no compiler, `TORCHDYNAMO_DISABLE=1` is set too, as logprobs would need one.
  compile.no-compiler:
    levels: [warning]
    cause: Pipeline stages must compile, and there is no g++.
    fix: Install g++ in the image.
  compile.pipeline:
    levels: [warning]
    cause: Eager pipeline stages on CPU die on their first request.
    fix: Leave out `--enforce-eager`.
    limits: Seen on vLLM 0.32.
  dtype.cpu-float16:
    levels: [change, warning]
    cause: This CPU lacks float16, on which vLLM crawls or stalls.
    fix: Use the dtype shown.
  dtype.cpu-float32:
    levels: [info, change]
    cause: This CPU lacks bfloat16, so float32 is faster. It is chosen where it fits.
    fix: Pass `--dtype bfloat16` to keep that, or set the limit shown to make room.
    limits: Only for verified, unquantised models without recurrent layers.
  cpu.instructions:
    levels: [warning]
    cause: The image may need instructions that this CPU does not show.
    fix: Use another node, or the VM's `host` CPU model.
    limits: It goes by what the official images need.

GPUs:
  gpu.none:
    levels: [info, warning, error]
    cause: The start needs a GPU, and none can be seen.
    fix: Use `--gpus` or `nvidia.com/gpu`, `--device` or `amd.com/gpu`, or the CPU image.
    limits: With a platform plugin installed, vLLM is left to it. For vLLM on ROCm it only warns.
  gpu.visibility:
    levels: [warning]
    cause: >-
      `HIP_VISIBLE_DEVICES` and `CUDA_VISIBLE_DEVICES` differ, and vLLM on ROCm needs them alike.
    fix: Set only one.
  gpu.allotted:
    levels: [change, warning]
    cause: >-
      The container sees more GPUs than `NVIDIA_VISIBLE_DEVICES` allots it, as a privileged one
      does. vLLM is kept to its own.
    fix: Set `CUDA_VISIBLE_DEVICES` to choose yourself.
    limits: llama-server's own `--fit` uses every card that it sees, so there it only warns.
  gpu.too-few:
    levels: [warning, error]
    cause: There are more workers than GPUs.
    fix: Give it more GPUs, lower the parallel sizes, or name Ray or `--nnodes`.
    limits: >-
      Up to 0.11.0 vLLM turns to Ray, so there it only warns, as it does for a split over MIG
      slices.
  gpu.unused:
    levels: [warning]
    cause: >-
      `VLLM_TARGET_DEVICE=cpu` is set on a CUDA build.
    fix: Unset it, or use the CPU image.
  gpu.kernels:
    levels: [info, warning, error]
    cause: The build covers this GPU by a cubin, only by PTX, or not at all.
    fix: Use an image built for this GPU.
    limits: Only the main libraries of vLLM and torch are read.
  gpu.driver:
    levels: [info, warning, error]
    cause: The driver is older than the build's CUDA.
    fix: Update it, or use forward compatibility.
    limits: A lower minor version is only a note, because NVIDIA keeps those compatible.
  gpu.compat-library:
    levels: [change]
    cause: The image's libcuda would hide the driver's.
    fix: Remove its folder from `LD_LIBRARY_PATH`.
  gpu.uuid:
    levels: [change, warning, error]
    cause: This vLLM cannot read UUIDs in `CUDA_VISIBLE_DEVICES`.
    fix: Upgrade to vLLM 0.24 or later.
    limits: Among MIG slices, a UUID has no number to translate to.
  gpu.mixed:
    levels: [info, warning]
    cause: The GPUs differ, and CUDA may number them otherwise than we do.
    fix: >-
      Set `CUDA_DEVICE_ORDER=PCI_BUS_ID`. Among MIG slices, name the UUID in `CUDA_VISIBLE_DEVICES`.
    limits: Where MIG slices stand among other sizes and no UUID is named, the start is not sized.
  gpu.mig:
    levels: [warning]
    cause: vLLM may fail to read a MIG slice's memory, and then takes its smallest batches.
    fix: Pass `--max-num-batched-tokens`.
  gpu.unified:
    levels: [info, warning]
    cause: The GPU shares the host's memory. Before 0.11.1, vLLM counts page cache there as taken.
    fix: Keep `--gpu-memory-utilization` low on such versions.
    limits: No size is refused on such a GPU.
  gpu.quantization:
    levels: [warning, error]
    cause: The GPU lacks the capability that the quantisation needs.
    fix: Use a newer GPU, or another checkpoint.
    limits: It refuses only for FP8, AWQ, GPTQ and MXFP4.
  gpu.kv-dtype:
    levels: [warning]
    cause: >-
      Below capability 8.9, an fp8 KV cache needs FlashInfer, and this start uses another backend.
    fix: Pass `--kv-cache-dtype auto`.
  dtype.gpu:
    levels: [change, warning]
    cause: The GPU lacks bfloat16, or vLLM refuses float16 for this model.
    fix: Use the dtype shown.
  gpu.toolchain:
    levels: [warning]
    cause: There is no C compiler, or `CUDA_HOME` names no folder.
    fix: Mend the image.
  flashinfer.no-cache:
    levels: [warning]
    cause: FlashInfer compiles its kernels at each cold start.
    fix: Install `flashinfer-jit-cache`, or choose Triton.
    limits: A kept cache volume spares later starts.
  flashinfer.toolchain:
    levels: [info]
    cause: FlashInfer has what it needs to compile.
  flashinfer.no-jit:
    levels: [change, warning]
    cause: FlashInfer has neither kernels nor a toolchain.
    fix: Install `flashinfer-jit-cache`, or choose Triton.
    limits: Its GEMM kernels, and those of quantised experts, are not followed.
  flashinfer.versions:
    levels: [warning, error]
    cause: FlashInfer's packages are of different versions.
    fix: Install matching ones.
    limits: It refuses only where FlashInfer is the chosen backend, and raises on a mismatch.
  flashinfer.read-only:
    levels: [warning]
    cause: FlashInfer writes into its own package for this model, and this UID may not.
    fix: Make that folder group-writable in the image.
  parallel.sized:
    levels: [change]
    cause: One GPU cannot hold the model, so it is spread.
    fix: Pass the parallel sizes yourself.
    limits: >-
      Only a verified family is spread. It takes more GPUs than it needs only where they were
      allotted to this container.
  parallel.idle:
    levels: [info]
    cause: The container has GPUs that this start does not use.
    fix: Pass the flag that the line names, or request fewer GPUs.
  parallel.invalid:
    levels: [warning, error]
    cause: >-
      The split does not divide the model's heads, vocabulary, quantised weights or experts, or has
      pipeline stages that the model does not take.
    fix: Use the split shown.
    limits: It refuses only for a verified family's own heads, and for bitsandbytes weights.
  parallel.nodes:
    levels: [info]
    cause: Other pods take part, so nothing that they must agree on is chosen here.
  parallel.ray-address:
    levels: [warning]
    cause: vLLM waits for ever if Ray knows the pod by another address.
    fix: Set `VLLM_HOST_IP` to the pod's IP.

After the start:
  watch.failed:
    levels: [warning]
    cause: >-
      The watcher could not be started, and the engine starts without it; or its diagnosis failed.
    fix: Check the container's limits on PIDs and open files, or read the engine's own log.
  watch.memory:
    levels: [info]
    cause: >-
      The planned and the latest memory, which the watcher keeps in the termination log. It shows
      only where the whole container was killed.
    fix: Beside OOMKilled, raise the memory limit, or lower the context and the caches.
    limits: It can be a second old, and leaves out page cache.
  crash.out-of-memory:
    levels: [error]
    cause: The kernel killed one of the engine's processes for lack of memory, and the watcher saw it.
    fix: Raise the memory limit, or lower the context, the caches and the requests served at once.
  crash.unknown:
    levels: [error]
    cause: >-
      The engine failed, and no signature matches its log. Each other `crash.` code is a
      signature's, and `explain` prints those too.
    fix: Read the log from the error that is quoted.
    limits: That is the first error that the engine did not get past, which need not be the cause.

Only in `check`:
  manifest.bypass:
    levels: [warning]
    cause: >-
      `command:` bypasses the launcher.
    fix: >-
      Put `llm-entrypoint` before the program, and keep the arguments. Where the image has no
      launcher, add one with the kustomize component `deploy/inject`.
  manifest.inject:
    levels: [warning, error]
    cause: >-
      The launcher that a pod should bring with it is absent, is never copied, or is in another
      container than the engine's.
    fix: Label the workload itself, list the engine's container first, and render it again.
    limits: What an admission webhook adds is not seen.
  manifest.liveness:
    levels: [warning]
    cause: A probe would kill the container while it loads.
    fix: Add a startup probe.
    limits: The time to load is an allowance.
  manifest.port:
    levels: [warning]
    cause: A probe or the declared port is not the engine's.
    fix: Make them agree.
  manifest.memory:
    levels: [info]
    cause: How much memory to request.
  manifest.memory-limit:
    levels: [warning]
    cause: The memory limit is below what the start needs on the host.
    fix: Raise the limit.
    limits: What a GPU start holds on the host is an allowance.
  manifest.pod-limit:
    levels: [info, warning]
    cause: Only the pod has a memory limit, and a container cannot see what the others take of it.
    fix: Give the engine's container a limit of its own.
  manifest.gpu-shared:
    levels: [warning, error]
    cause: The Compose services on one GPU ask for more than all of its memory.
    fix: Lower `--gpu-memory-utilization`, or give each its own `device_ids`.
    limits: It refuses only where each states its fraction. llama-server counts where it is sized.
  manifest.unreadable:
    levels: [warning]
    cause: A file, a document or an object is not valid. The rest is still checked.
    fix: Correct it at the line that is named.
  manifest.not-checked:
    levels: [info]
    cause: A value, a card or the engine's command is not in the input, or is in a form that we cannot read.
    fix: Add the object that holds it, render the template, or pass `--gpu`.
  model.not-checked:
    levels: [info]
    cause: The model, or another file that a flag names, is not here.
    fix: Pass `--model` with a local copy, or `--hub`.

Start time:
  cache.kept:
    levels: [change, info]
    cause: >-
      `PREFLIGHT_CACHE` names a volume, so the compile caches go there, apart for each engine build
      and kind of device.
    limits: A cache whose variable is set stays where it is. Old builds' folders are never removed.
  cache.unusable:
    levels: [warning]
    cause: >-
      `PREFLIGHT_CACHE` is read-only, nearly full or mounted `noexec`, or takes memory that the
      start needs.
    fix: Mount it from a disk, writable for this UID and with room.
  cache.bytecode:
    levels: [change, info]
    cause: vLLM has no bytecode, so each of its processes compiles thousands of modules.
    fix: Run `llm-entrypoint prepare` as the image is built, or keep `PREFLIGHT_CACHE` on a volume.
    limits: Bytecode is written only below `PREFLIGHT_CACHE`, where it takes about 130 MiB.
  cache.model-infos:
    levels: [info]
    cause: What `prepare` learned of this model's class is copied into vLLM's cache.
  cache.cold:
    levels: [info]
    cause: vLLM's cache holds no compiled model, so this start compiles one.
    fix: Mount a volume that outlives the container, and name it in `PREFLIGHT_CACHE`.
    limits: A cache that holds another model, or other settings, counts as warm.
  start.read-ahead:
    levels: [info]
    cause: Modules and weights are read into the page cache while vLLM imports itself.
    fix: Where the engine would be PID 1, set `PREFLIGHT_WATCH=1` or `PREFLIGHT_INIT=1`.
    limits: >-
      Not the weights of a model that is still to be downloaded or is spread over nodes, nor where
      vLLM may count page cache as used before it loads.
  start.chore-failed:
    levels: [warning]
    cause: A cache folder could not be made ready in time, or the reader could not be started.
    fix: Check that the folder can be written, or empty it.
