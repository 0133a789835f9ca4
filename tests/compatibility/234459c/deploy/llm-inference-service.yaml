# KServe's preset sets a `command:` of its own, which this config replaces.
apiVersion: serving.kserve.io/v1alpha1
kind: LLMInferenceServiceConfig
metadata:
  name: llm-entrypoint
spec:
  template:
    containers:
      - name: main
        image: registry.example.com/llm-entrypoint/vllm-cuda:v0.32.0
        command:
          - llm-entrypoint
          - --model=/mnt/models
          - --port=8000
          - "--served-model-name={{ .Spec.Model.Name }}"
        env:
          - {name: PREFLIGHT_INIT, value: "1"}
          - {name: HOME, value: /cache}
        resources:
          limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
          requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
        ports: [{containerPort: 8000, protocol: TCP}]
        startupProbe: {httpGet: {path: /health, port: 8000}, failureThreshold: 180}
        readinessProbe: {httpGet: {path: /health, port: 8000}}
        securityContext: {runAsNonRoot: true, runAsUser: 1010}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
          - {name: dshm, mountPath: /dev/shm}
          - {name: scratch, mountPath: /tmp}
          - {name: cache, mountPath: /cache}
    volumes:
      - {name: dshm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
      - {name: scratch, emptyDir: {}}
      - {name: cache, emptyDir: {}}
---
apiVersion: serving.kserve.io/v1alpha1
kind: LLMInferenceService
metadata:
  name: chat
spec:
  baseRefs: [{name: llm-entrypoint}]
  model: {uri: "hf://Qwen/Qwen3-8B", name: Qwen/Qwen3-8B}
