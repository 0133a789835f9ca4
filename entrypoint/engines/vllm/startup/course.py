"""Describe the stages that a start of vLLM goes through, for the watcher."""

from entrypoint.engines.engine import Course
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.model.load_options import hub_for_models
from entrypoint.engines.vllm.parallel.topology import topology_of

# Apart from its weights, an eager start took 27 s on a CPU, and a reported one on a GPU took 141 s.
USUAL_SECONDS = 90
KEEP_COMPILED = "mount a volume and name it in PREFLIGHT_CACHE, which keeps what vLLM compiles"


def course_of(draft: VllmDraft) -> Course:
    topology, keeps_cache = topology_of(draft), draft.request.settings.cache
    # vLLM logs nothing as it begins to compile, which it does as soon as the model is loaded.
    after_loading = "warming up" if draft.args.switch("--enforce-eager") else "compiling"
    # A pod that has only the API server waits in silence while other pods load the model.
    has_no_engine = draft.args.integer("--data-parallel-size-local") == 0
    after_arguments = "loading" if has_no_engine else "importing"
    is_a_part = has_no_engine or draft.args.has("--headless")
    cache, temporary = hub_for_models(draft).cache, draft.env.get("TMPDIR") or "/tmp"
    return Course(
        stage_lines={
            "non-default args": after_arguments,
            "Launching vLLM": after_arguments,
            "Starting to load model": "loading",
            "Loading model from scratch": "loading",
            "checkpoint shards": "loading",
            "Loading weights took": after_loading,
            "Model loading took": after_loading,
            "Available KV cache memory": "warming up",
            "KV cache size": "warming up",
            "Capturing CUDA graph": "capturing",
            "Graph capturing finished": "warming up",
            "init engine (": "warming up",
            "Application startup complete": "serving",
        },
        advice={
            "importing": "run `llm-entrypoint prepare` when the image is built",
            "downloading": "keep the hub's cache on a volume, or mount the model",
            "loading": "put the model on a faster volume, or serve a quantised one",
            "compiling": "pass --enforce-eager, at some cost in speed"
            if keeps_cache
            else KEEP_COMPILED,
            "capturing": "lower --max-num-seqs, so that fewer graphs are captured",
            "warming up": "lower --max-num-batched-tokens, and any limits on media",
        },
        usual_seconds=USUAL_SECONDS,
        has_peers=topology.several_nodes or topology.ray or is_a_part,
        locks=(
            (cache, ".locks/*/*.lock"),
            # vLLM's own lock for a model's download has a SHA-256 digest before the model's name.
            *((folder, "[0-9a-f]" * 64 + "*.lock") for folder in (cache, temporary)),
            (f"{draft.env.get('HOME', '')}/.cache/flashinfer", "**/*.lock"),
        ),
    )
