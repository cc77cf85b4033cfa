"""The errors that users can cause. Each message is one line that names the cause."""


class OffkeyError(Exception):
    """The job cannot be done with this input."""


class UsageError(OffkeyError):
    """An option or setting is wrong, whatever the input."""


class AudioError(OffkeyError):
    """A recording cannot be read. The message leaves the file's name to the caller."""


class WriteError(OffkeyError, OSError):
    """The system refused a write, as on a full disk."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"
