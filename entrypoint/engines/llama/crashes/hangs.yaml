# The log of a start that hangs may end with one of these lines. Each cause follows the words "the
# log ends while", and each fix follows "if it gets no further".

# Recent builds log the warm-up only when verbose, and the line about threads comes just before it.
- code: crash.hang-warm-up
  order: 7030
  kind: wait
  match: warming up the model with an empty run|llama threadpool init
  cause: llama-server warms up, which is the first time that it runs the model
  fix: >-
    pass `--split-mode layer` or set `NCCL_P2P_DISABLE=1` on several GPUs, because peer access may
    carry no data. Otherwise, check that the weights fit in memory, and try a newer build
  source: https://github.com/containers/ramalama/pull/1477
  sample: "common_init_from_params: warming up the model with an empty run - please wait ... (--no-warmup to disable)"
- code: crash.hang-download
  order: 7230
  kind: wait
  lasts: true
  match: (?:downloading|trying to download model) from (?P<url>https?://[^\s?]+)|^Downloading \S+ .* \d\d?%
  cause: llama-server downloads the model[[ from {url}]]
  fix: >-
    see whether the file in `LLAMA_CACHE` grows. If not, check the network and any proxy. Or download
    the file beforehand, and pass `--model PATH`
  source: llama-server 11669
  sample: "common_download_file_single_online: downloading from https://huggingface.co/a/b/resolve/main/m.gguf to /cache/m"
