format: 1
platform: docker
identity:
  unwritable: []
  readable: []
cpu:
  visible: 2
  affinity: 0-1
  cores: 2
  host: 2
  numa_nodes: 1
  flags: [fpu, de, pse, tsc, msr, pae, mce, cx8, apic, sep, mtrr, pge, mca, cmov, pat, pse36, clflush,
    mmx, fxsr, sse, sse2, ht, syscall, nx, mmxext, fxsr_opt, pdpe1gb, rdtscp, lm, constant_tsc, rep_good,
    nopl, xtopology, nonstop_tsc, cpuid, extd_apicid, tsc_known_freq, pni, pclmulqdq, ssse3, fma, cx16,
    pcid, sse4_1, sse4_2, x2apic, movbe, popcnt, tsc_deadline_timer, aes, xsave, avx, f16c, rdrand, hypervisor,
    lahf_lm, cmp_legacy, cr8_legacy, abm, sse4a, misalignsse, 3dnowprefetch, osvw, topoext, ssbd, ibrs,
    ibpb, stibp, vmmcall, fsgsbase, tsc_adjust, bmi1, avx2, smep, bmi2, erms, invpcid, rdseed, adx, smap,
    clflushopt, clwb, sha_ni, xsaveopt, xsavec, xgetbv1, xsaves, clzero, xsaveerptr, wbnoinvd, arat, umip,
    pku, ospke, vaes, vpclmulqdq, rdpid, fsrm]
memory: {swap: 0, total: 25273536512, available: 24189321216, shm: 25273204736}
gpus: []
cuda: {}
compilers: {}
llama_server:
  device: cpu
  devices: []
  blas: false
  flags: [-h --help --usage |  |  |, --version |  |  |, --completion-bash |  |  |, --verbose-prompt |  |  |
      false, -t --threads | N | LLAMA_ARG_THREADS | -1, -tb --threads-batch | N |  | same, -C --cpu-mask
      | M |  |, -Cr --cpu-range | lo-hi |  |, '--cpu-strict | <0,1> |  | 0', --prio | N |  | 0, --poll
      | <0...100> |  |, -Cb --cpu-mask-batch | M |  | same, -Crb --cpu-range-batch | lo-hi |  |, '--cpu-strict-batch
      | <0,1> |  | same', --prio-batch | N |  | 0, '--poll-batch | <0,1> |  | same', -c --ctx-size | N
      | LLAMA_ARG_CTX_SIZE | 4096, -n --predict --n-predict | N | LLAMA_ARG_N_PREDICT | -1, -b --batch-size
      | N | LLAMA_ARG_BATCH | 2048, -ub --ubatch-size | N | LLAMA_ARG_UBATCH | 512, --keep | N |  | 0,
    --swa-full |  | LLAMA_ARG_SWA_FULL | false, --kv-unified -kvu |  | LLAMA_ARG_KV_SPLIT | false, -fa
      --flash-attn |  | LLAMA_ARG_FLASH_ATTN | disabled, --no-perf |  | LLAMA_ARG_NO_PERF | false, -e
      --escape |  |  | true, --no-escape |  |  |, '--rope-scaling | {none,linear,yarn} | LLAMA_ARG_ROPE_SCALING_TYPE
      |', --rope-scale | N | LLAMA_ARG_ROPE_SCALE |, --rope-freq-base | N | LLAMA_ARG_ROPE_FREQ_BASE |
      loaded, --rope-freq-scale | N | LLAMA_ARG_ROPE_FREQ_SCALE |, --yarn-orig-ctx | N | LLAMA_ARG_YARN_ORIG_CTX
      | 0, --yarn-ext-factor | N | LLAMA_ARG_YARN_EXT_FACTOR | -1, --yarn-attn-factor | N | LLAMA_ARG_YARN_ATTN_FACTOR
      | 1, --yarn-beta-slow | N | LLAMA_ARG_YARN_BETA_SLOW | 1, --yarn-beta-fast | N | LLAMA_ARG_YARN_BETA_FAST
      | 32, -nkvo --no-kv-offload |  | LLAMA_ARG_NO_KV_OFFLOAD |, -nr --no-repack |  | LLAMA_ARG_NO_REPACK
      |, -ctk --cache-type-k | TYPE | LLAMA_ARG_CACHE_TYPE_K | f16, -ctv --cache-type-v | TYPE | LLAMA_ARG_CACHE_TYPE_V
      | f16, -dt --defrag-thold | N | LLAMA_ARG_DEFRAG_THOLD | 0, -np --parallel | N | LLAMA_ARG_N_PARALLEL
      | 1, --mlock |  | LLAMA_ARG_MLOCK |, --no-mmap |  | LLAMA_ARG_NO_MMAP |, --numa | TYPE | LLAMA_ARG_NUMA
      |, '-dev --device | <dev1,dev2,..> | LLAMA_ARG_DEVICE |', --list-devices |  |  |, '--override-tensor
      -ot | <tensor-name-pattern>=<buffer-type>,... |  |', --cpu-moe -cmoe |  | LLAMA_ARG_CPU_MOE |, --n-cpu-moe
      -ncmoe | N | LLAMA_ARG_N_CPU_MOE |, -ngl --gpu-layers --n-gpu-layers | N | LLAMA_ARG_N_GPU_LAYERS
      |, '-sm --split-mode | {none,layer,row} | LLAMA_ARG_SPLIT_MODE |', '-ts --tensor-split | N0,N1,N2,...
      | LLAMA_ARG_TENSOR_SPLIT |', -mg --main-gpu | INDEX | LLAMA_ARG_MAIN_GPU | 0, --check-tensors |  |  |
      false, '--override-kv | KEY=TYPE:VALUE |  |', --no-op-offload |  |  | false, --lora | FNAME |  |,
    --lora-scaled | FNAME SCALE |  |, --control-vector | FNAME |  |, --control-vector-scaled | FNAME SCALE
      |  |, --control-vector-layer-range | START END |  |, -m --model | FNAME | LLAMA_ARG_MODEL |, -mu
      --model-url | MODEL_URL | LLAMA_ARG_MODEL_URL | unused, '-hf -hfr --hf-repo | <user>/<model>[:quant]
      | LLAMA_ARG_HF_REPO | unused', '-hfd -hfrd --hf-repo-draft | <user>/<model>[:quant] | LLAMA_ARG_HFD_REPO
      | unused', -hff --hf-file | FILE | LLAMA_ARG_HF_FILE | unused, '-hfv -hfrv --hf-repo-v | <user>/<model>[:quant]
      | LLAMA_ARG_HF_REPO_V | unused', -hffv --hf-file-v | FILE | LLAMA_ARG_HF_FILE_V | unused, -hft --hf-token
      | TOKEN | HF_TOKEN | value, --log-disable |  |  |, --log-file | FNAME |  |, --log-colors |  | LLAMA_LOG_COLORS
      |, -v --verbose --log-verbose |  |  |, --offline |  | LLAMA_OFFLINE |, -lv --verbosity --log-verbosity
      | N | LLAMA_LOG_VERBOSITY |, --log-prefix |  | LLAMA_LOG_PREFIX |, --log-timestamps |  | LLAMA_LOG_TIMESTAMPS
      |, -ctkd --cache-type-k-draft | TYPE | LLAMA_ARG_CACHE_TYPE_K_DRAFT | f16, -ctvd --cache-type-v-draft
      | TYPE | LLAMA_ARG_CACHE_TYPE_V_DRAFT | f16, --samplers | SAMPLERS |  | penalties, -s --seed | SEED
      |  | -1, --sampling-seq --sampler-seq | SEQUENCE |  | edskypmxt, --ignore-eos |  |  |, --temp |
      N |  | 0, --top-k | N |  | 40, --top-p | N |  | 0, --min-p | N |  | 0, --xtc-probability | N |  |
      0, --xtc-threshold | N |  | 0, --typical | N |  | 1, --repeat-last-n | N |  | 64, --repeat-penalty
      | N |  | 1, --presence-penalty | N |  | 0, --frequency-penalty | N |  | 0, --dry-multiplier | N
      |  | 0, --dry-base | N |  | 1, --dry-allowed-length | N |  | 2, --dry-penalty-last-n | N |  | -1,
    --dry-sequence-breaker | STRING |  |, --dynatemp-range | N |  | 0, --dynatemp-exp | N |  | 1, --mirostat
      | N |  | 0, --mirostat-lr | N |  | 0, --mirostat-ent | N |  | 5, -l --logit-bias | TOKEN_ID(+/-)BIAS
      |  |, --grammar | GRAMMAR |  |, --grammar-file | FNAME |  |, -j --json-schema | SCHEMA |  |, -jf
      --json-schema-file | FILE |  |, --swa-checkpoints | N | LLAMA_ARG_SWA_CHECKPOINTS | 3, --no-context-shift
      |  | LLAMA_ARG_NO_CONTEXT_SHIFT | disabled, -r --reverse-prompt | PROMPT |  |, -sp --special |  |  |
      false, --no-warmup |  |  |, --spm-infill |  |  | disabled, '--pooling | {none,mean,cls,last,rank}
      | LLAMA_ARG_POOLING |', -cb --cont-batching |  | LLAMA_ARG_CONT_BATCHING | enabled, -nocb --no-cont-batching
      |  | LLAMA_ARG_NO_CONT_BATCHING |, --mmproj | FILE | LLAMA_ARG_MMPROJ |, --mmproj-url | URL | LLAMA_ARG_MMPROJ_URL
      |, --no-mmproj |  | LLAMA_ARG_NO_MMPROJ |, --no-mmproj-offload |  | LLAMA_ARG_NO_MMPROJ_OFFLOAD
      |, '--override-tensor-draft -otd | <tensor-name-pattern>=<buffer-type>,... |  |', --cpu-moe-draft
      -cmoed |  | LLAMA_ARG_CPU_MOE_DRAFT |, --n-cpu-moe-draft -ncmoed | N | LLAMA_ARG_N_CPU_MOE_DRAFT
      |, -a --alias | STRING | LLAMA_ARG_ALIAS |, --host | HOST | LLAMA_ARG_HOST | 127, --port | PORT
      | LLAMA_ARG_PORT | 8080, --path | PATH | LLAMA_ARG_STATIC_PATH |, --api-prefix | PREFIX | LLAMA_ARG_API_PREFIX
      |, --no-webui |  | LLAMA_ARG_NO_WEBUI | enabled, --embedding --embeddings |  | LLAMA_ARG_EMBEDDINGS
      | disabled, --reranking --rerank |  | LLAMA_ARG_RERANKING | disabled, --api-key | KEY | LLAMA_API_KEY
      | none, --api-key-file | FNAME |  | none, --ssl-key-file | FNAME | LLAMA_ARG_SSL_KEY_FILE |, --ssl-cert-file
      | FNAME | LLAMA_ARG_SSL_CERT_FILE |, --chat-template-kwargs | STRING | LLAMA_CHAT_TEMPLATE_KWARGS
      |, -to --timeout | N | LLAMA_ARG_TIMEOUT | 600, --threads-http | N | LLAMA_ARG_THREADS_HTTP | -1,
    --cache-reuse | N | LLAMA_ARG_CACHE_REUSE | 0, --metrics |  | LLAMA_ARG_ENDPOINT_METRICS | disabled,
    --slots |  | LLAMA_ARG_ENDPOINT_SLOTS | disabled, --props |  | LLAMA_ARG_ENDPOINT_PROPS | disabled,
    --no-slots |  | LLAMA_ARG_NO_ENDPOINT_SLOTS |, --slot-save-path | PATH |  | disabled, --jinja |  |
      LLAMA_ARG_JINJA | disabled, --reasoning-format | FORMAT | LLAMA_ARG_THINK | auto, --reasoning-budget
      | N | LLAMA_ARG_THINK_BUDGET | -1, --chat-template | JINJA_TEMPLATE | LLAMA_ARG_CHAT_TEMPLATE |
      template, --chat-template-file | JINJA_TEMPLATE_FILE | LLAMA_ARG_CHAT_TEMPLATE_FILE | template,
    --no-prefill-assistant |  | LLAMA_ARG_NO_PREFILL_ASSISTANT | prefill, -sps --slot-prompt-similarity
      | SIMILARITY |  | 0, --lora-init-without-apply |  |  | disabled, -td --threads-draft | N |  | same,
    -tbd --threads-batch-draft | N |  | same, --draft-max --draft --draft-n | N | LLAMA_ARG_DRAFT_MAX
      | 16, --draft-min --draft-n-min | N | LLAMA_ARG_DRAFT_MIN | 0, --draft-p-min | P | LLAMA_ARG_DRAFT_P_MIN
      | 0, -cd --ctx-size-draft | N | LLAMA_ARG_CTX_SIZE_DRAFT | 0, '-devd --device-draft | <dev1,dev2,..>
      |  |', -ngld --gpu-layers-draft --n-gpu-layers-draft | N | LLAMA_ARG_N_GPU_LAYERS_DRAFT |, -md --model-draft
      | FNAME | LLAMA_ARG_MODEL_DRAFT | unused, --spec-replace | TARGET DRAFT |  |, -mv --model-vocoder
      | FNAME |  | unused, --tts-use-guide-tokens |  |  |, --embd-bge-small-en-default |  |  |, --embd-e5-small-en-default
      |  |  |, --embd-gte-small-default |  |  |, --fim-qwen-1.5b-default |  |  |, --fim-qwen-3b-default
      |  |  |, --fim-qwen-7b-default |  |  |, --fim-qwen-7b-spec |  |  |, --fim-qwen-14b-spec |  |  |]
