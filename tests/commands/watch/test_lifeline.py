"""The engine and its workers do not outlive a watcher that is killed."""

from support.watching import watched


def test_a_killed_watcher_takes_the_engine_and_its_workers_with_it(tmp_path):
    """They hold the pipe of descriptor 3 open for as long as they live."""
    keeping = ["sh", "-c", 'exec "$@" 3>&1', "sh"]
    with watched(tmp_path, "sleep 100 & sleep 0.3; echo up; wait", before=keeping) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=30)[0] == b""
