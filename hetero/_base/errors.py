"""Every error that hetero raises, and its warning."""


class HeteroError(Exception):
    """The base of all hetero's errors."""


class ArgumentError(HeteroError, TypeError):
    """A kernel argument does not fit its parameter. Nothing was enqueued."""


class InvalidValueError(HeteroError, ValueError):
    """A range, partition or selector is wrong, or contexts do not match."""


class InvalidPointerError(InvalidValueError):
    """An address is not inside a live allocation of the context."""


class DeviceNotFoundError(HeteroError):
    """No device matches a selector."""


class FeatureNotSupportedError(HeteroError):
    """The device or backend cannot do this."""


class BuildError(HeteroError):
    """A program did not compile. `log` holds the compiler's messages."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.log = log

    def __str__(self) -> str:
        return f"{self.args[0]}\n{self.log}".rstrip()


class BuildWarning(UserWarning):
    """A compiler warned about a program's own lines. `Program.build_log` has the same text."""


class KernelError(HeteroError):
    """A checked queue found a bug in a kernel. The queue stays usable."""


class OutOfMemoryError(HeteroError, MemoryError):
    """An allocation failed even after the pools were trimmed. The context stays usable."""


class DeviceLostError(HeteroError):
    """A kernel fault has made a root device, and all its slices, unusable in this process."""


class WaitTimeoutError(HeteroError, TimeoutError):
    """A wait ran out of time. The work goes on."""


class BackendError(HeteroError):
    """A driver or backend failed in a way that has no more specific error."""


class BackendUnavailableError(BackendError):
    """A backend cannot serve on this machine: `reason` says why and `fix` what to do."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason, fix)
        self.reason = reason
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.reason} (to fix: {self.fix})" if self.fix else self.reason
