"""The process's first steps."""

import gc
import signal
import sys


def _stop(number: int, _frame: object) -> None:
    # PID 1 ignores signals that it does not handle, even its own, so exit explicitly.
    raise SystemExit(128 + number)


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    signal.signal(signal.SIGINT, _stop)
    gc.disable()  # this process is short-lived, and collecting would take a tenth of its time
    from entrypoint import cli  # after the handlers, so that a stop during imports is not lost

    status = cli.main(sys.argv)
    gc.freeze()  # nor at exit
    sys.exit(status)


if __name__ == "__main__":
    main()
