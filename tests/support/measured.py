"""List the KV cache sizes that llama-server 9222 logged.

Each row has the model, the flags, the context of each slot, and the size in MiB.
"""

KV_TABLE = [
    ("llama-3.2-1b", "-c 4096", 4096, 128),
    ("llama-3.2-1b", "-c 8192 -np 1", 8192, 256),
    ("llama-3.2-1b", "-c 8192 -np 4", 2048, 256),
    ("llama-3.2-1b", "-c 8192 -np 4 -kvu", 8192, 256),
    ("llama-3.2-1b", "-c 5000 -np 3", 1792, 168),
    ("llama-3.2-1b", "-c 8192 -np 1 -ub 128", 8192, 256),
    ("llama-3.2-1b", "-c 8192 -np 1 -ub 2048", 8192, 256),
    ("llama-3.2-1b", "-c 8192 -np 1 -fa off", 8192, 256),
    ("llama-3.2-1b", "-c 32768 -np 1", 32768, 1024),
    ("llama-3.2-1b", "-c 32768 -np 1 -fa off", 32768, 1024),
    ("llama-3.2-1b", "-c 8192 -np 1 -ctk q8_0 -ctv q8_0", 8192, 136),
    ("llama-3.2-1b", "-c 8192 -np 1 -ctk q4_0 -ctv q4_0", 8192, 72),
    ("llama-3.1-8b", "-c 8192 -np 1", 8192, 1024),
    ("llama-3.1-8b", "-c 8192 -np 1 -fa off -ctk q8_0", 8192, 784),
    ("gemma-3-4b", "-c 8192 -np 1", 8192, 160 + 174),
    ("gemma-3-4b", "-c 32768 -np 1", 32768, 640 + 174),
    ("gemma-3-4b", "-c 32768", 32768, 640 + 522),
    ("gemma-3-4b", "-c 32768 -np 4", 8192, 640 + 696),
    ("gemma-3-4b", "-c 8192 -np 1 --swa-full", 8192, 160 + 928),
    ("gemma-3-4b", "-c 8192 -np 1 -ub 2048", 8192, 160 + 348),
    ("gemma-3-1b", "-c 32768 -np 1", 32768, 128 + 22),
    ("qwen3-0.6b", "-c 8192 -np 1", 8192, 896),
    ("qwen3-30b-a3b", "-c 8192 -np 1", 8192, 768),
]
