"""KServe's objects, merged as its controllers merge them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from entrypoint.documents import Table
from entrypoint.request.manifests.container import HIDDEN, Container
from entrypoint.request.manifests.node import Node
from entrypoint.request.manifests.pods import Pod
from entrypoint.request.splitting import split_words

RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")
SERVICE, LLM_SERVICE, LLM_CONFIG = (
    "InferenceService",
    "LLMInferenceService",
    "LLMInferenceServiceConfig",
)
KINDS = (*RUNTIMES, SERVICE, LLM_SERVICE, LLM_CONFIG)
LLM_PODS = ("template", "worker", "prefill.template", "prefill.worker")
PRESET_COMMAND = ("vllm", "serve", "/mnt/models", "--port", "8000")


def containers(item: Node, objects: Sequence[Node], pod: Pod) -> Iterator[Container]:
    kind, pod = item["kind"].text, replace(pod, platform="kserve")
    if kind not in (LLM_SERVICE, LLM_CONFIG):
        pod = replace(pod, injected={"INFERENCE_SERVICE_NAME": item["metadata.name"].text or ""})
    if kind == SERVICE:
        found = _predictor(item, objects, pod)
    elif kind == LLM_SERVICE:
        found = _llm_pods(item, objects, pod)
    elif any(item is base for user in objects for base in _bases(user, objects)):
        return  # checked with what uses it
    else:
        alone = _llm_pods(item, objects, pod) if kind == LLM_CONFIG else pod.containers()
        # The service that uses it may add GPUs.
        found = (replace(container, gpus=container.gpus or None) for container in alone)
    yield from (_filled(container, item["metadata"]) for container in found)


def _bases(item: Node, objects: Sequence[Node]) -> list[Node]:
    """The runtime or the configs in the input that `item` builds on."""

    def named(name: Node, *kinds: str) -> list[Node]:
        alike = (other for other in objects if other["kind"].text in kinds)
        return [other for other in alike if other["metadata.name"].text == name.text][:1]

    if item["kind"].text == LLM_SERVICE:
        references = item["spec.baseRefs"].items()
        return [base for reference in references for base in named(reference["name"], LLM_CONFIG)]
    model = item["spec.predictor.model"]
    if not model or model["runtime"]:
        return named(model["runtime"], *RUNTIMES) if model else []
    offers = (
        (offer["priority"].integer(0), runtime)
        for runtime in objects
        if runtime["kind"].text in RUNTIMES
        for offer in runtime["spec.supportedModelFormats"].items()
        if offer["name"].text == model["modelFormat.name"].text and offer["autoSelect"].is_true
    )
    return [runtime for _, runtime in sorted(offers, key=lambda offer: -offer[0])[:1]]


def _predictor(item: Node, objects: Sequence[Node], pod: Pod) -> Iterator[Container]:
    predictor = item["spec.predictor"]
    model = predictor["model"]
    if not model:
        yield from replace(pod, spec=predictor).containers()
        return
    runtime = next(iter(_bases(item, objects)), item["runtime"])["spec"]
    own = next(iter(runtime["containers"].items()), runtime["containers"])
    spec = Table(predictor.line)
    spec.update(runtime.under(predictor).value)
    spec["containers"] = [own.under(model, joined="args").value]
    (container,) = replace(pod, spec=replace(predictor, value=spec)).containers()
    container = replace(container, format=model["modelFormat.name"].text)
    if runtime:
        # KServe gives its own runtimes a CPU image where no GPU is asked for.
        is_stock = (model["runtime"].text or "").startswith("kserve-") and not model["image"]
        swaps = is_stock and container.gpus == 0
        yield replace(container, image=f"{container.image}-cpu") if swaps else container
    else:
        yield replace(
            container, shm=None, lacks=f"its runtime {model['runtime'].text or ''}".strip()
        )


def _llm_pods(item: Node, objects: Sequence[Node], pod: Pod) -> Iterator[Container]:
    spec = item["spec"]
    for base in reversed(_bases(item, objects)):
        spec = base["spec"].under(spec)
    for path in LLM_PODS:
        for container in replace(pod, spec=spec[path], title=f"{pod.title}, {path}").containers():
            if container.node["name"].text != "main":
                continue
            if not container.command:
                extra = split_words(container.env.get("VLLM_ADDITIONAL_ARGS", ""))
                container = replace(container, command=(*PRESET_COMMAND, *extra))
            # KServe's own preset mounts /dev/shm.
            mounts = (mount["mountPath"].text for mount in container.node["volumeMounts"].items())
            yield container if "/dev/shm" in mounts else replace(container, shm=None)


def _filled(container: Container, metadata: Node) -> Container:
    """KServe passes the container through Go's templates, with the service's metadata."""

    def value(match: re.Match[str]) -> str:
        field = match[1].removeprefix("ObjectMeta.")
        return metadata[field[:1].lower() + field[1:]].text or HIDDEN

    def fill(text: str) -> str:
        return re.sub(r"\{\{-? *\.([A-Z][\w.]*) *-?\}\}", value, text)

    return replace(
        container,
        command=tuple(map(fill, container.command)),
        args=tuple(map(fill, container.args)),
        env={name: fill(text) for name, text in container.env.items()},
    )
