- code: crash.adapter
  match: 'llama_adapter_lora_init: failed|failed to load lora adapter'
  cause: a LoRA adapter could not be loaded
  fix: check that `--lora` names a GGUF adapter of this model, by its path inside the container
  source: made on llama-server 11669
  sample: "llama_adapter_lora_init: failed to open '/a.gguf': No such file or directory"
- code: crash.adapter
  kind: broad
  match: No adapter found for (?P<path>\S+)
  cause: there is no LoRA adapter at {path}
  fix: give `--lora-modules` the folder that holds adapter_config.json, inside the container
  source: vLLM 0.32, exceptions.py
  sample: "ValueError: Loading lora sql failed: No adapter found for /adapters/sql"
- code: crash.shard-missing
  match: failed to load GGUF split from (?P<path>\S+)|failed to open GGUF file '(?P<split>[^']*-0*(?:[2-9]|[1-9]\d+)-of-\d+\.gguf)'
  cause: a part of the model is absent or unreadable ([[{path}]][[{split}]])
  fix: put every part in one folder, under its original name
  source: https://github.com/ggml-org/llama.cpp/issues/15164
  sample: "gguf_init_from_file: failed to open GGUF file '/models/m-00002-of-00013.gguf'"
- code: crash.shard-missing
  match: Weight files? referenced in index but missing|No such file or directory:? .?(?P<path>\S+\.safetensors)
  cause: a weight file that the index names is absent[[ ({path})]]
  fix: download the model again, with every shard
  source: https://github.com/vllm-project/vllm/pull/34930
  sample: "FileNotFoundError: No such file or directory: /mnt/models/model-00002-of-00004.safetensors"
- code: crash.shard-order
  match: model must be loaded with the first split
  cause: "`--model` names a later part of a split GGUF"
  fix: name the part that ends in -00001-of-N.gguf
  source: llama-server 11669's own strings
  sample: "error loading model: illegal split file idx: 1 (file: m-00002-of-00003.gguf), model must be loaded with the first split"
- code: crash.model-denied
  match: failed to open GGUF file '(?P<path>[^']*)' \(Permission denied|Permission denied.{0,20}?(?P<file>/mnt/models[^\s']*)
  cause: this user may not read [[{path}]][[{file}]]
  fix: make the files readable by the container's UID. A modelcar needs the same `runAsUser` on both containers
  source: https://github.com/kserve/kserve/issues/4995
  sample: "PermissionError: [Errno 13] Permission denied: '/mnt/models/config.json'"
- code: crash.model-missing
  match: failed to open GGUF file '(?P<path>[^']*)'
  cause: "{path} cannot be opened: it is absent, or not readable"
  fix: &mount-the-model mount it, and give its path inside the container, not the host's
  source: made on llama-server 11669
  sample: "gguf_init_from_file: failed to open GGUF file '/models/a.gguf' (No such file or directory)"
- code: crash.model-missing
  match: "Repo id must (?:be in the form|use alphanumeric).*: '(?P<path>[^']*)'"
  cause: "{path} is not a folder here, so it was taken for a hub id, which it is not either"
  fix: *mount-the-model
  source: huggingface_hub, utils/_validators.py
  sample: "HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/models/a/b'."
- code: crash.model-truncated
  match: 'data is not within the file bounds|MetadataIncompleteBuffer|incomplete metadata, file not fully covered|failed finding central directory'
  cause: a weight file is shorter than its header says
  fix: &download-again download or copy it again, and check that the volume is not full
  source: made on vLLM 0.32 and llama-server 11669
  sample: "SafetensorError: Error while deserializing header: MetadataIncompleteBuffer"
- code: crash.model-corrupt
  match: Error while deserializing header|invalid load key, 'v'
  cause: a weight file holds no weights; usually it is a Git LFS pointer or an error page
  fix: run `git lfs pull`, or download it again
  source: https://github.com/vllm-project/vllm/pull/57975
  sample: "SafetensorError: Error while deserializing header: header too large"
- code: crash.gguf-magic
  match: "invalid magic characters:? '(?P<magic>[^']*)'"
  cause: the file begins with '{magic}', so it is no GGUF. 'vers' is a Git LFS pointer, and '<' an error page
  fix: run `git lfs pull` or download it again. Convert a safetensors model first
  source: made on llama-server 11669
  sample: "gguf_init_from_reader: invalid magic characters: 'vers', expected 'GGUF'"
- code: crash.gguf-type
  match: has invalid ggml type (?P<type>\d+)|of type (?P<removed>\d+) \(.*REMOVED|only supports up to version|GGUFv1 is no longer supported
  cause: this build cannot read the file's format[[ (tensor type {type})]][[ (tensor type {removed})]]
  fix: use a newer build, or the fork that made the file, or another quantisation
  source: llama-server 11669's own strings
  sample: "gguf_init_from_file_impl: tensor 'blk.0.ffn_down_exps.weight' has invalid ggml type 39. should be in [0, 39)"
- code: crash.gguf-header
  match: 'gguf_init\w*: failed to read (?:magic|header|key-value pairs|tensor info)'
  cause: the GGUF's header cannot be read; the path is a folder, or the file is empty or cut short
  fix: name the .gguf file itself, or download it again
  source: llama-server 11669's own strings
  sample: "gguf_init_from_file_impl: failed to read magic"
- code: crash.projector
  match: "unknown (?:vision |audio )?projector type:? (?P<name>\\S+)"
  cause: this build does not know the projector type {name}
  fix: &newer-llama use a newer llama.cpp build
  source: llama-server 11669's own strings
  sample: "clip_init: failed to load model 'mmproj.gguf': load_hparams: unknown projector type: lfm9"
- code: crash.projector
  match: mismatch between text model \(n_embd = (?P<text>\d+)\) and mmproj \(n_embd = (?P<projector>\d+)
  cause: the projector is another model's (width {projector}, against {text})
  fix: give `--mmproj` the file that was published with this model
  source: llama-server 11669's own strings
  sample: "mtmd_init_from_file: error: mismatch between text model (n_embd = 2048) and mmproj (n_embd = 3584)"
- code: crash.projector
  match: unknown model architecture. 'clip'|CLIP cannot be used as main model
  cause: "`--model` names a projector"
  fix: pass that file as `--mmproj`, and the language model as `--model`
  source: llama-server 11669's own strings
  sample: "error loading model: CLIP cannot be used as main model, use it with --mmproj instead"
- code: crash.architecture
  match: "unknown model architecture: '(?P<name>[^']*)'"
  cause: this build does not know the architecture {name}
  fix: *newer-llama
  source: made on llama-server 11669
  sample: "llama_model_load: error loading model: unknown model architecture: 'qwen9'"
- code: crash.architecture
  match: has model type `(?P<name>[^`]+)` but Transformers does not recognize|Model architectures \[(?P<names>.*?)\] are not supported
  cause: this vLLM and its Transformers do not know the architecture [[{name}]][[{names}]]
  fix: use a newer vLLM image; the model's card usually names the least version
  source: made on vLLM 0.32
  sample: "ValueError: The checkpoint you are trying to load has model type `llama9` but Transformers does not recognize this architecture."
- code: crash.architecture
  match: Currently, (?P<name>\w+) only supports versions .*Got version
  cause: this vLLM knows {name}, but not this version of it
  fix: use a newer vLLM image; the model's card usually names the least version
  source: https://github.com/vllm-project/vllm/issues/23955
  sample: "ValueError: Currently, MiniCPMV only supports versions 2.0, 2.5, 2.6, 4.0. Got version: (4, 5)"
- code: crash.gguf-tokenizer
  match: "unknown (?:pre-tokenizer type|tokenizer): '(?P<name>[^']*)'"
  cause: this build does not know the tokenizer {name}
  fix: *newer-llama
  source: made on llama-server 11669
  sample: "error loading model vocabulary: unknown pre-tokenizer type: 'tekken9'"
- code: crash.gguf-key
  match: 'error loading model.*(?:key not found in model: (?P<key>\S+)|key (?P<other>\S+) has wrong (?:type|array length))'
  cause: the GGUF's key [[{key}]][[{other}]] is not as this build expects
  fix: &build-and-file use a newer build, or a GGUF that was converted for this one. Ollama's files often differ
  source: made on llama-server 11669
  sample: "error loading model hyperparameters: key not found in model: qwen2.block_count"
- code: crash.tensor-missing
  match: "error loading model: (?:missing tensor|.*tensor) '(?P<tensor>[^']*)'(?: not found)?$"
  cause: the GGUF lacks {tensor}, which this build expects
  fix: *build-and-file
  source: made on llama-server 9222 and 11669
  sample: "llama_model_load: error loading model: missing tensor 'blk.3.ffn_up.weight'"
- code: crash.tensor-shape
  match: "wrong number of tensors; expected (?P<expected>\\d+), got (?P<found>\\d+)|tensor '(?P<tensor>[^']*)' has wrong shape"
  cause: the GGUF's tensors are not those that this build expects[[ ({expected} against {found})]][[ ({tensor})]]
  fix: *build-and-file
  source: llama-server 11669's own strings
  sample: "error loading model: done_getting_tensors: wrong number of tensors; expected 292, got 291"
- code: crash.tensor-missing
  match: 'weights were not initialized from checkpoint: (?P<tensors>.*)'
  cause: the checkpoint lacks tensors that its config.json implies, such as {tensors}
  fix: take every shard and config.json from one revision. If they are, use a newer vLLM
  source: vLLM 0.35, model_executor/model_loader/default_loader.py
  sample: "ValueError: Following weights were not initialized from checkpoint: {'lm_head.weight'}"
- code: crash.tensor-unexpected
  match: There is no module or parameter named '(?P<tensor>[^']*)'|KeyError. '(?P<key>[\w.]+\.(?:q?weight|bias|g_idx|\w*_scale\w*|weight_packed))'
  cause: the checkpoint has a tensor, [[{tensor}]][[{key}]], for which vLLM's model has no place
  fix: check that config.json belongs to these weights, with their architecture and quantisation. If so, use a newer vLLM
  source: https://github.com/vllm-project/vllm/pull/10193
  sample: "ValueError: There is no module or parameter named 'embed_tokens' in Qwen2ForCausalLM"
- code: crash.no-weights
  match: Cannot find any model weights with `(?P<path>[^`]*)`
  cause: "{path} has no weight files that vLLM reads"
  fix: finish the download, or name the folder that holds the .safetensors files
  source: vLLM 0.35, model_executor/model_loader/default_loader.py
  sample: "RuntimeError: Cannot find any model weights with `/mnt/models`"
- code: crash.hub-denied
  match: Forbidden for url. \S+/resolve/|access to public gated repositories|GatedRepoError|trying to access a gated repo|Cannot access gated repo|Invalid (?:user token|credentials in Authorization)
  cause: the hub denied access to the model
  fix: accept the model's terms on its page, and set `HF_TOKEN` to a token of that account that may read gated repositories
  source: Transformers, utils/hub.py
  sample: "OSError: You are trying to access a gated repo."
- code: crash.hub-missing
  match: RepositoryNotFoundError|RevisionNotFoundError|is not a local folder and is not a valid model identifier
  cause: the hub has no such model or revision, or it is private
  fix: check the id and `--revision`. For a private model, set `HF_TOKEN`
  source: Transformers, utils/hub.py
  sample: "OSError: org/m is not a local folder and is not a valid model identifier listed on 'https://huggingface.co/models'"
- code: crash.hub-unreachable
  match: Too Many Requests.? for url.{0,80}(?:/resolve/|/api/models/)
  cause: the hub is limiting this address's requests
  fix: set `HF_TOKEN`, or mount the model or a filled cache (`HF_HOME`)
  source: huggingface_hub's HTTP errors
  sample: "HTTPError: 429 Client Error: Too Many Requests for url: https://huggingface.co/org/m/resolve/main/config.json"
- code: crash.hub-unreachable
  match: (?:SSL\w*|Connect)Error.*CERTIFICATE_VERIFY_FAILED
  cause: a download failed because the server's certificate is not trusted, as behind a proxy
  fix: mount the proxy's CA bundle, and name it in `SSL_CERT_FILE` and `REQUESTS_CA_BUNDLE`
  source: Python's ssl module
  sample: "ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed"
- code: crash.hub-unreachable
  match: We couldn't connect to '|LocalEntryNotFoundError|OfflineModeIsEnabled|not available in cache \(offline mode\)|host='huggingface.co'.*Max retries
  cause: the model is not in the cache, and the hub is out of reach or offline mode is on
  fix: mount the model or a filled cache (`HF_HOME`), or unset `HF_HUB_OFFLINE` and allow the hub, through `HTTPS_PROXY` if need be
  source: Transformers, utils/hub.py
  sample: "OSError: We couldn't connect to 'https://huggingface.co' to load the files"
- code: crash.download
  match: failed to download model|error.*GET failed
  cause: llama-server could not download the model
  fix: check the id and its quantisation, the network, and `HF_TOKEN` for a gated model
  source: llama-server 11669's own strings
  sample: "error: failed to download model from HuggingFace"
- code: crash.remote-code
  match: contains custom code which must be executed|requires you to execute the \w+ file|consider setting `trust_remote_code=True`
  cause: the model needs code of its own, which vLLM may not run unasked
  fix: read that code, and pass `--trust-remote-code`
  source: Transformers, dynamic_module_utils.py
  sample: "Value error, The repository /mnt/models contains custom code which must be executed to correctly load the model."
- code: crash.remote-code
  match: does not appear to have a file named (?P<file>\S+\.py)
  cause: the model's own code, {file}, is absent
  fix: copy the model's .py files along with its weights
  source: https://github.com/vllm-project/aibrix/issues/834
  sample: "OSError: /models/r1 does not appear to have a file named configuration_deepseek.py."
- code: crash.config-invalid
  match: config file at '(?P<path>[^']*)' is not a valid JSON
  cause: "{path} is not JSON"
  fix: *download-again
  source: Transformers, configuration_utils.py
  sample: "OSError: It looks like the config file at '/mnt/models/config.json' is not a valid JSON file."
- code: crash.config-invalid
  match: 'Value error, Expecting value: line 1 column 1 \(char 0\).*ArgsKwargs'
  cause: one of the model's JSON files is empty, or a Git LFS pointer or an error page
  fix: run `git lfs pull`, or download it again. `llm-entrypoint plan` names the usual ones
  source: https://github.com/vllm-project/vllm/issues/26161
  sample: "Value error, Expecting value: line 1 column 1 (char 0) [type=value_error, input_value=ArgsKwargs(())]"
- code: crash.no-config
  match: Invalid repository ID or local directory specified|Could not detect config format|No supported config format found|does not appear to have a file named config.json|Should have a `model_type` key
  cause: the model's path has no usable config.json
  fix: name the folder that holds config.json, which may lie deeper in the volume, and check that the download has finished
  source: vLLM 0.32, transformers_utils/config.py
  sample: "Value error, Invalid repository ID or local directory specified: '/mnt/models'."
- code: crash.tokenizer
  match: Can't load tokenizer for|Couldn't instantiate the backend tokenizer|Tokenizer class \S+ does not exist|did not match any variant of untagged enum
  cause: the tokenizer's files are absent, or newer than this Transformers
  fix: copy them along with the weights, or pass `--tokenizer`, or use a newer vLLM image
  source: Transformers, tokenization_utils_base.py
  sample: "OSError: Can't load tokenizer for '/mnt/models'."
- code: crash.processor
  match: Can't load (?:image processor|feature extractor|video processor) for
  cause: the model is multimodal, and its preprocessor_config.json is absent
  fix: copy that file from the base model
  source: Transformers, image_processing_base.py
  sample: "OSError: Can't load image processor for '/mnt/models'."
- code: crash.architecture
  match: GGUF model with architecture (?P<name>\S+) is not supported
  cause: vLLM cannot load a GGUF of the architecture {name}
  fix: use the model's safetensors, or serve the GGUF with llama-server
  source: Transformers, modeling_gguf_pytorch_utils.py
  sample: "ValueError: GGUF model with architecture qwen3next is not supported yet."
- code: crash.quantization
  match: Cannot find the config file for (?P<method>\S+)|Quantization method specified in the model config
  cause: "`--quantization`[[ {method}]] is not how this checkpoint was quantised"
  fix: remove `--quantization`; vLLM reads it from the checkpoint
  source: made on vLLM 0.32
  sample: Value error, Cannot find the config file for awq
- code: crash.quantization
  match: '(?:Unknown|Invalid) quantization method: (?P<method>[\w-]+)|(?P<other>[\w-]+) quantization is currently not supported in'
  cause: this vLLM cannot run [[{method}]][[{other}]] quantisation here
  fix: use a newer vLLM, or a checkpoint in another format
  source: vLLM 0.35, config/model.py
  sample: "Value error, Unknown quantization method: mxfp9. Must be one of ['awq']."
