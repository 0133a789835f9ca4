- code: crash.adapter
  order: 3010
  match: 'llama_adapter_lora_init: failed|failed to load lora adapter'
  cause: a LoRA adapter could not be loaded
  fix: check that `--lora` names a GGUF adapter of this model, by its path inside the container
  source: made on llama-server 11669
  sample: "llama_adapter_lora_init: failed to open '/a.gguf': No such file or directory"
- code: crash.shard-missing
  order: 3030
  match: failed to load GGUF split from (?P<path>\S+)|failed to open GGUF file '(?P<split>[^']*-0*(?:[2-9]|[1-9]\d+)-of-\d+\.gguf)'
  cause: a part of the model is absent or unreadable ([[{path}]][[{split}]])
  fix: put every part in one folder, under its original name
  source: https://github.com/ggml-org/llama.cpp/issues/15164
  sample: "gguf_init_from_file: failed to open GGUF file '/models/m-00002-of-00013.gguf'"
- code: crash.shard-order
  order: 3050
  match: model must be loaded with the first split
  cause: "`--model` names a later part of a split GGUF"
  fix: name the part that ends in -00001-of-N.gguf
  source: llama-server 11669's own strings
  sample: "error loading model: illegal split file idx: 1 (file: m-00002-of-00003.gguf), model must be loaded with the first split"
- code: crash.model-missing
  order: 3070
  match: failed to open GGUF file '(?P<path>[^']*)'
  cause: "{path} cannot be opened: it is absent, or not readable"
  fix: mount it, and give its path inside the container, not on the host
  source: made on llama-server 11669
  sample: "gguf_init_from_file: failed to open GGUF file '/models/a.gguf' (No such file or directory)"
- code: crash.gguf-magic
  order: 3110
  match: "invalid magic characters:? '(?P<magic>[^']*)'"
  cause: >-
    the file begins with '{magic}', so it is not a GGUF. A Git LFS pointer begins with 'vers', and
    an error page with '<'
  fix: run `git lfs pull` or download it again. Convert a safetensors model first
  source: made on llama-server 11669
  sample: "gguf_init_from_reader: invalid magic characters: 'vers', expected 'GGUF'"
- code: crash.gguf-type
  order: 3120
  match: has invalid ggml type (?P<type>\d+)|of type (?P<removed>\d+) \(.*REMOVED|only supports up to version|GGUFv1 is no longer supported
  cause: this build cannot read the file's format[[ (tensor type {type})]][[ (tensor type {removed})]]
  fix: use a newer build, or the fork that made the file, or another quantisation
  source: llama-server 11669's own strings
  sample: "gguf_init_from_file_impl: tensor 'blk.0.ffn_down_exps.weight' has invalid ggml type 39. should be in [0, 39)"
- code: crash.gguf-header
  order: 3130
  match: 'gguf_init\w*: failed to read (?:magic|header|key-value pairs|tensor info)'
  cause: the GGUF's header cannot be read; the path is a folder, or the file is empty or cut short
  fix: name the .gguf file itself, or download it again
  source: llama-server 11669's own strings
  sample: "gguf_init_from_file_impl: failed to read magic"
- code: crash.projector
  order: 3140
  match: "unknown (?:vision |audio )?projector type:? (?P<name>\\S+)"
  cause: this build does not know the projector type {name}
  fix: &newer-llama use a newer llama.cpp build
  source: llama-server 11669's own strings
  sample: "clip_init: failed to load model 'mmproj.gguf': load_hparams: unknown projector type: lfm9"
- code: crash.projector
  order: 3150
  match: mismatch between text model \(n_embd = (?P<text>\d+)\) and mmproj \(n_embd = (?P<projector>\d+)
  cause: >-
    the projector belongs to another model (its width is {projector}, and the model's is {text})
  fix: give `--mmproj` the file that was published with this model
  source: llama-server 11669's own strings
  sample: "mtmd_init_from_file: error: mismatch between text model (n_embd = 2048) and mmproj (n_embd = 3584)"
- code: crash.projector
  order: 3160
  match: unknown model architecture. 'clip'|CLIP cannot be used as main model
  cause: "`--model` names a projector"
  fix: pass that file as `--mmproj`, and the language model as `--model`
  source: llama-server 11669's own strings
  sample: "error loading model: CLIP cannot be used as main model, use it with --mmproj instead"
- code: crash.architecture
  order: 3170
  match: "unknown model architecture: '(?P<name>[^']*)'"
  cause: this build does not know the architecture {name}
  fix: *newer-llama
  source: made on llama-server 11669
  sample: "llama_model_load: error loading model: unknown model architecture: 'qwen9'"
- code: crash.gguf-tokenizer
  order: 3200
  match: "unknown (?:pre-tokenizer type|tokenizer): '(?P<name>[^']*)'"
  cause: this build does not know the tokenizer {name}
  fix: *newer-llama
  source: made on llama-server 11669
  sample: "error loading model vocabulary: unknown pre-tokenizer type: 'tekken9'"
- code: crash.gguf-key
  order: 3210
  match: 'error loading model.*(?:key not found in model: (?P<key>\S+)|key (?P<other>\S+) has wrong (?:type|array length))'
  cause: the GGUF's key [[{key}]][[{other}]] is absent, or not of the form that this build expects
  fix: &build-and-file use a newer build, or a GGUF that was converted for this one. Ollama's files often differ
  source: made on llama-server 11669
  sample: "error loading model hyperparameters: key not found in model: qwen2.block_count"
- code: crash.tensor-missing
  order: 3220
  match: "error loading model: (?:missing tensor|.*tensor) '(?P<tensor>[^']*)'(?: not found)?$"
  cause: the GGUF lacks {tensor}, which this build expects
  fix: *build-and-file
  source: made on llama-server 9222 and 11669
  sample: "llama_model_load: error loading model: missing tensor 'blk.3.ffn_up.weight'"
- code: crash.tensor-shape
  order: 3230
  match: "wrong number of tensors; expected (?P<expected>\\d+), got (?P<found>\\d+)|tensor '(?P<tensor>[^']*)' has wrong shape"
  cause: >-
    the GGUF's tensors are not those that this build expects[[ ({expected} expected, {found}
    found)]][[ ({tensor})]]
  fix: *build-and-file
  source: llama-server 11669's own strings
  sample: "error loading model: done_getting_tensors: wrong number of tensors; expected 292, got 291"
- code: crash.disk-full
  order: 3312
  match: 'error writing to file: (?P<path>\S+)\.downloadInProgress'
  cause: llama-server could not write its download to {path}, most likely because the volume is full
  fix: free or enlarge that volume, or set `LLAMA_CACHE` to a folder on a larger one
  source: made on llama-server 9222 and 11669
  sample: "common_pull_file: error writing to file: /cache/models--org--name/blobs/46f0.downloadInProgress"
- code: crash.build-lacks
  order: 3314
  match: HTTPS is not supported|built without (?:libcurl|CURL)
  cause: &no-https this build of llama-server has no HTTPS client, so it cannot download the model
  fix: &with-https use an official image, or download the file yourself and pass `--model PATH`
  source: llama.cpp, common/http.h
  sample: "get_repo_commit: error: HTTPS is not supported. Please rebuild with one of:"
# Build 11669 goes on after it fails to list a repository, and then finds that it has no model.
- code: crash.build-lacks
  order: 3316
  match: &no-model exactly one out metadata, path_model, and file must be defined
  after: no_https
  cause: *no-https
  fix: *with-https
  source: llama.cpp, common/http.h
  sample: |-
    get_repo_commit: error: HTTPS is not supported. Please rebuild with one of:
    srv    load_model: loading model 'org/name'
    E llama_model_load_from_file_impl: exactly one out metadata, path_model, and file must be defined
- code: crash.download
  order: 3318
  match: *no-model
  after: listing_status
  cause: the hub answered {listing_status} when llama-server asked for the model's files
  fix: check the model's id, and set `HF_TOKEN` for a private model
  source: made on llama-server 11669
  sample: |-
    get_repo_commit: error: GET failed (404): Repository not found
    srv    load_model: loading model 'org/name'
    E llama_model_load_from_file_impl: exactly one out metadata, path_model, and file must be defined
- code: crash.download
  order: 3320
  match: failed to download model|error.*GET failed
  cause: llama-server could not download the model
  fix: >-
    check the model's id and quantisation, check the network, and set `HF_TOKEN` for a gated model
  source: llama-server 11669's own strings
  sample: "error: failed to download model from HuggingFace"
