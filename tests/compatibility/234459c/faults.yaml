apiVersion: v1
kind: Pod
metadata: {name: chat}
spec:
  containers:
    - name: vllm
      image: vllm/vllm-openai:v0.32.0
      command: [python3, -m, vllm.entrypoints.openai.api_server]
      args: [--model, /models, --tensor-parallel-size, "2", --swap-space, "4"]
      livenessProbe: {httpGet: {path: /health, port: 8080}}
      resources: {limits: {nvidia.com/gpu: 2, memory: 32Gi}}
