# A merge patch needs the container's name, and a JSON patch needs every list to exist. So these
# steps lay the pod out at /pod, work on it there, and put it back. Only labels can make a step
# conditional, and they hold the state.
apiVersion: builtin
kind: PatchTransformer
metadata: {name: take-the-pod-of-a-template}
target:
  kind: Deployment|DeploymentConfig|Rollout|StatefulSet|DaemonSet|ReplicaSet|Job
  labelSelector: llm-entrypoint/inject=true,!llm-entrypoint/injected
patch: |
  - {op: move, from: /spec/template/spec, path: /pod}
  - {op: add, path: /metadata/labels/llm-entrypoint~1injected, value: underway}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: take-a-pod}
target:
  kind: Pod
  labelSelector: llm-entrypoint/inject=true,!llm-entrypoint/injected
patch: |
  - {op: move, from: /spec, path: /pod}
  - {op: add, path: /metadata/labels/llm-entrypoint~1injected, value: underway}
---
# The last image is there because a replacement that matches nothing fails.
apiVersion: builtin
kind: PatchTransformer
metadata: {name: list-the-first-two-images}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: add, path: /images, value: [{runs: other}, {runs: other}, {runs: other, tag: vllm}]}
  - {op: add, path: /pod/containers/-, value: {image: none}}
  - {op: copy, from: /pod/containers/0/image, path: /images/0/tag}
  - {op: copy, from: /pod/containers/1/image, path: /images/1/tag}
  - {op: remove, path: /pod/containers/-1}
---
apiVersion: builtin
kind: ReplacementTransformer
metadata: {name: mark-the-engines}
replacements:
  - source: {kind: LauncherParts, fieldPath: metadata.name}
    targets:
      - select: {labelSelector: llm-entrypoint/injected=underway}
        fieldPaths: ["images.[tag=vllm|llama].runs"]
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: turn-the-marks-into-labels}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /images/0/runs, path: /metadata/labels/llm-entrypoint~1first}
  - {op: move, from: /images/1/runs, path: /metadata/labels/llm-entrypoint~1second}
  - {op: remove, path: /images}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: put-the-engine-before-a-sidecar}
target: {labelSelector: "llm-entrypoint/first=other,llm-entrypoint/second=llm-entrypoint"}
patch: |
  - {op: move, from: /pod/containers/1, path: /pod/containers/0}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: take-the-engine}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /pod/containers/0, path: /pod/engine}
  - {op: add, path: /copies, value: []}
  - {op: copy, from: /pod/engine, path: /copies/0}
---
# Charts leave keys with no value. A path through one makes it an empty list or table.
apiVersion: builtin
kind: LabelTransformer
metadata: {name: fill-empty-keys}
labels: {unused: ""}
fieldSpecs:
  - {path: "pod/volumes[]/none"}
  - {path: "pod/initContainers[]/none"}
  - {path: "pod/engine/volumeMounts[]/none"}
  - {path: "copies[]/securityContext", create: true}
---
# No item is named `llm-entrypoint-new`, so each is appended, to a list that is made if absent.
apiVersion: builtin
kind: ReplacementTransformer
metadata: {name: append-the-parts}
replacements:
  - source: {kind: LauncherParts, fieldPath: program}
    targets:
      - select: {labelSelector: llm-entrypoint/injected=underway}
        fieldPaths: ["pod.engine.command.[=llm-entrypoint-new]"]
        options: {create: true}
  - source: {kind: LauncherParts, fieldPath: mount}
    targets:
      - select: {labelSelector: llm-entrypoint/injected=underway}
        fieldPaths: ["pod.engine.volumeMounts.[name=llm-entrypoint-new]"]
        options: {create: true}
  - source: {kind: LauncherParts, fieldPath: volume}
    targets:
      - select: {labelSelector: llm-entrypoint/injected=underway}
        fieldPaths: ["pod.volumes.[name=llm-entrypoint-new]"]
        options: {create: true}
  - source: {kind: LauncherParts, fieldPath: initContainer}
    targets:
      - select: {labelSelector: llm-entrypoint/injected=underway}
        fieldPaths: ["pod.initContainers.[name=llm-entrypoint-new]"]
        options: {create: true}
---
# The copy runs as the engine's user, so that any policy which admits the engine admits it too.
apiVersion: builtin
kind: PatchTransformer
metadata: {name: confine-the-copy}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /copies/0/securityContext, path: /security}
  - {op: remove, path: /security/unused}
  - {op: add, path: /security/privileged, value: false}
  - {op: add, path: /security/allowPrivilegeEscalation, value: false}
  - {op: add, path: /security/readOnlyRootFilesystem, value: true}
  - {op: add, path: /security/capabilities, value: {drop: [ALL]}}
  - {op: move, from: /security, path: /pod/initContainers/-1/securityContext}
  - {op: remove, path: /copies}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: return-the-engine-behind-the-launcher}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /pod/engine/command/-1, path: /pod/engine/command/0}
  - {op: move, from: /pod/engine, path: /pod/containers/0}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: return-the-sidecar}
target: {labelSelector: "llm-entrypoint/first=other,llm-entrypoint/second=llm-entrypoint"}
patch: |
  - {op: move, from: /pod/containers/1, path: /pod/containers/0}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: forget-the-marks}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: remove, path: /metadata/labels/llm-entrypoint~1first}
  - {op: remove, path: /metadata/labels/llm-entrypoint~1second}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: return-a-pod}
target: {kind: Pod, labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /pod, path: /spec}
  - {op: add, path: /metadata/labels/llm-entrypoint~1injected, value: "true"}
---
apiVersion: builtin
kind: PatchTransformer
metadata: {name: return-the-pod-of-a-template}
target: {labelSelector: llm-entrypoint/injected=underway}
patch: |
  - {op: move, from: /pod, path: /spec/template/spec}
  - {op: add, path: /metadata/labels/llm-entrypoint~1injected, value: "true"}
---
# Were it kept, two uses of this component in one build would clash.
apiVersion: builtin
kind: PatchTransformer
metadata: {name: delete-the-parts}
target: {kind: LauncherParts}
patch: |
  $patch: delete
  kind: LauncherParts
  metadata: {name: llm-entrypoint}
