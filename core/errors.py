"""The errors that crosslevel raises on purpose. The command line prints them without a traceback."""


class CrosslevelError(Exception):
    """Base class. The message names the place and the remedy."""


class InputError(CrosslevelError, ValueError):
    """A name, value, file or folder that the user gave cannot be used."""


class UnsupportedError(CrosslevelError, NotImplementedError):
    """A Brian2 feature that the fused engine does not run."""


class UnhealthyError(CrosslevelError, RuntimeError):
    """A network fell silent, ran away or diverged, so its behaviour means nothing."""


class StorageError(CrosslevelError, OSError):
    """A result could not be written, as on a full disk. What was saved before is intact."""


class WorkerError(CrosslevelError, RuntimeError):
    """Workers kept dying or have other code, or their scheduler was lost."""


class DownloadError(CrosslevelError, OSError):
    """Example data could not be fetched, or did not match their checksum."""
