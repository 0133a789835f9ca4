"""The process's first steps."""

import signal
import sys


def _stop(number: int, _frame: object) -> None:
    # PID 1 ignores signals that it does not handle, even its own, so exit explicitly.
    raise SystemExit(128 + number)


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    signal.signal(signal.SIGINT, _stop)
    from entrypoint import cli  # after the handlers, so that a stop during imports is not lost

    sys.exit(cli.main(sys.argv))


if __name__ == "__main__":
    main()
