- code: crash.model-denied
  order: 3060
  match: failed to open GGUF file '(?P<path>[^']*)' \(Permission denied|Permission denied.{0,20}?(?P<file>/mnt/models[^\s']*)
  cause: the container's user is not allowed to read [[{path}]][[{file}]]
  fix: make the files readable by the container's UID. A modelcar needs the same `runAsUser` on both containers
  source: https://github.com/kserve/kserve/issues/4995
  sample: "PermissionError: [Errno 13] Permission denied: '/mnt/models/config.json'"
- code: crash.model-missing
  order: 3080
  match: "Repo id must (?:be in the form|use alphanumeric).*: '(?P<path>[^']*)'"
  cause: >-
    {path} is neither a folder in this container nor a valid hub id
  fix: mount it, and give its path inside the container, not on the host
  source: huggingface_hub, utils/_validators.py
  sample: "HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/models/a/b'."
- code: crash.model-truncated
  order: 3090
  match: 'data is not within the file bounds|MetadataIncompleteBuffer|incomplete metadata, file not fully covered|failed finding central directory'
  cause: a weight file is shorter than its header says
  fix: download or copy it again, and check that the volume is not full
  source: made on vLLM 0.32 and llama-server 11669
  sample: "SafetensorError: Error while deserializing header: MetadataIncompleteBuffer"
- code: crash.model-corrupt
  order: 3100
  match: Error while deserializing header|invalid load key, 'v'
  cause: a weight file holds no weights; usually it is a Git LFS pointer or an error page
  fix: run `git lfs pull`, or download it again
  source: https://github.com/vllm-project/vllm/pull/57975
  sample: "SafetensorError: Error while deserializing header: header too large"
- code: crash.hub-denied
  order: 3270
  match: Forbidden for url. \S+/resolve/|access to public gated repositories|GatedRepoError|trying to access a gated repo|Cannot access gated repo|Invalid (?:user token|credentials in Authorization)
  cause: the hub denied access to the model
  fix: accept the model's terms on its page, and set `HF_TOKEN` to a token of that account that may read gated repositories
  source: Transformers, utils/hub.py
  sample: "OSError: You are trying to access a gated repo."
- code: crash.hub-unreachable
  order: 3290
  match: Too Many Requests.? for url.{0,80}(?:/resolve/|/api/models/)
  cause: the hub is rate-limiting the requests from this address
  fix: set `HF_TOKEN`, or mount the model or a cache that holds it (`HF_HOME`)
  source: huggingface_hub's HTTP errors
  sample: "HTTPError: 429 Client Error: Too Many Requests for url: https://huggingface.co/org/m/resolve/main/config.json"
- code: crash.hub-unreachable
  order: 3300
  match: (?:SSL\w*|Connect)Error.*CERTIFICATE_VERIFY_FAILED
  cause: >-
    a download failed because the server's certificate is not trusted, which happens behind a proxy
  fix: mount the proxy's CA bundle, and name it in `SSL_CERT_FILE` and `REQUESTS_CA_BUNDLE`
  source: Python's ssl module
  sample: "ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed"
- code: crash.hub-unreachable
  order: 3310
  match: We couldn't connect to '|LocalEntryNotFoundError|OfflineModeIsEnabled|not available in cache \(offline mode\)|host='huggingface.co'.*Max retries
  cause: the model is not in the cache, and the hub is unreachable or offline mode is on
  fix: >-
    mount the model or a cache that holds it (`HF_HOME`), or unset `HF_HUB_OFFLINE` and allow access
    to the hub, through `HTTPS_PROXY` if necessary
  source: Transformers, utils/hub.py
  sample: "OSError: We couldn't connect to 'https://huggingface.co' to load the files"
