"""Before the engine starts, the launcher itself answers for the start."""

import os

from lab.pod import own_cgroup
from lab.server import free_port, request
from support.stalls import livez
from support.watching import watched, with_termination_log

MODELCAR = {"PREFLIGHT_SKIP": "", "MODEL_INIT_MODE": "async"}


def test_the_probe_passes_while_a_modelcar_is_awaited_and_a_stop_says_so(tmp_path, pods):
    port, log = free_port(), tmp_path / "log"
    env = MODELCAR | {"PREFLIGHT_STATUS_PORT": f"127.0.0.1:{port}"}
    options = {"env": env, "before": with_termination_log(log)}
    with watched(tmp_path, "true", "-m", "/mnt/models/a.gguf", **options) as process:
        assert b"model.pending" in process.stderr.readline()
        assert (livez(port), request(port, "/status")[1]["stage"]) == (200, "preflight")
        process.terminate()
        assert process.wait(30) == 143
    assert "while waiting for the modelcar" in log.read_text()


def test_with_too_few_pids_the_engine_starts_without_a_watcher(tmp_path, pods):
    (cgroup := own_cgroup("pids") / f"llm-entrypoint-{os.getpid()}").mkdir()
    (cgroup / "pids.max").write_text("2")
    entering = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs; exec "$@"', "sh"]
    try:
        with watched(tmp_path, "seq 50000; exit 3", before=entering) as process:
            out, err = process.communicate(timeout=60)
    finally:
        cgroup.rmdir()
    assert (process.returncode, len(out.split()), b"watch.failed" in err) == (3, 50_000, True)
