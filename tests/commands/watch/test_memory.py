"""The termination log keeps the container's last known memory."""

import sys

from lab.pod import MIB, Pod, limited
from support.watching import eventually, watched, with_termination_log


def test_a_kill_of_the_whole_container_leaves_the_last_memory(tmp_path, pods):
    log = tmp_path / "log"
    script = f"exec {sys.executable} -Sc 'import time; held = b\"x\" * 2**26; time.sleep(60)'"
    with limited(Pod(200 * MIB, pid_one=True)) as pod:
        with watched(tmp_path, script, before=pod.command(with_termination_log(log))):
            eventually(lambda: any(f" {mib} MiB held" in log.read_text() for mib in range(64, 90)))
            pod.kill()
        assert "a limit of 200 MiB" in log.read_text()
