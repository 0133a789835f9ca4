- code: crash.port-taken
  order: 5010
  match: "couldn't bind HTTP server socket(?:, hostname: (?P<host>\\S*), port: (?P<port>\\d+))?"
  cause: llama-server cannot listen[[ on {host}:{port}]]; the port is taken, or the address is not this container's
  fix: choose another `--port`, or pass `--host 0.0.0.0`
  source: made on llama-server 11669
  sample: "main: couldn't bind HTTP server socket, hostname: 127.0.0.1, port: 8080"
