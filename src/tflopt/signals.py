"""A signal ends a process by unwinding its stack, which removes draft files and child processes."""

import signal

_STOPPING = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP")]


def exit_on_signals() -> None:
    for number in _STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _exit)


def _exit(number: int, frame: object) -> None:
    for other in _STOPPING:  # A second signal must not cut the clean-up short.
        signal.signal(other, lambda number, frame: None)
    raise SystemExit(128 + number)
