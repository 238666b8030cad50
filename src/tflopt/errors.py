"""Every way in which tflopt says no, with the exit status that each one gives."""


class TfloptError(Exception):
    """A failure that is reported as one line, without a traceback."""

    status = 1


class OutputError(TfloptError):
    """A result could not be written."""


class UsageError(TfloptError):
    """The options make no sense."""

    status = 2


class InputError(TfloptError):
    """The input is missing, damaged or unsupported."""

    status = 3


class ModelsDifferError(TfloptError):
    """Two models that should compute the same do not."""

    status = 4


class ExpectationError(TfloptError):
    """An expectation or a budget was not met."""

    status = 5


class Refusal(Exception):
    """A rewrite does not apply here. The engine drops what was staged and keeps the reason."""


class Malformed(Refusal):
    """No kernel would accept the operator, so nothing is known about its results."""
