# What a pod gains. steps.yaml copies from this object, and then deletes it.
apiVersion: llm-entrypoint/v1
kind: LauncherParts
metadata: {name: llm-entrypoint}
program: /llm-entrypoint/bin/llm-entrypoint
mount: {name: llm-entrypoint, mountPath: /llm-entrypoint, readOnly: true}
volume: {name: llm-entrypoint, emptyDir: {}}
initContainer:
  name: llm-entrypoint
  image: registry.example.com/llm-entrypoint/launcher:0.1.0
  args: [copy-to, /llm-entrypoint]
  volumeMounts: [{name: llm-entrypoint, mountPath: /llm-entrypoint}]
  # Equal, so that a Guaranteed pod stays so, and keeps its pinned CPUs.
  resources:
    requests: {cpu: 500m, memory: 128Mi}
    limits: {cpu: 500m, memory: 128Mi}
