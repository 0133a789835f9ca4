# Each of these errors ends the engine. It may follow from an earlier error, which is then reported
# instead.

- code: crash.assertion
  order: 6080
  kind: symptom
  match: (?P<check>GGML_ASSERT\(.*\)) failed
  cause: >-
    one of llama.cpp's own checks failed: {check}
  fix: try a newer build, and search llama.cpp's issues for that check
  source: ggml's GGML_ASSERT
  sample: "ggml/src/ggml.c:1689: GGML_ASSERT(ctx->mem_buffer != NULL) failed"
