# llama.cpp's own image, which has no Python. Only the label is ours.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-command
  labels: {llm-entrypoint/inject: "true"}
spec:
  selector:
    matchLabels: {app: no-command}
  template:
    metadata:
      labels: {app: no-command}
    spec:
      enableServiceLinks: false
      containers:
        - name: server
          image: ghcr.io/ggml-org/llama.cpp:server-b11459
          args: [--model, /mnt/models/chat.gguf, --port, "8000"]
          resources:
            limits: {cpu: "2", memory: 4Gi}
          ports: [{containerPort: 8000, protocol: TCP}]
          startupProbe: {httpGet: {path: /health, port: 8000}, failureThreshold: 180}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1010
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: models, mountPath: /mnt/models, readOnly: true}]
      volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
