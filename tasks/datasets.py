"""Openly licensed trial files, fetched from their authors' repositories. ``datasets.toml`` lists them."""

import html
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from crosslevel.core.cache import cache_folder
from crosslevel.core.errors import DownloadError, InputError
from crosslevel.core.names import unknown

if TYPE_CHECKING:
    from crosslevel.tasks.reading import Reading

HOST = "https://raw.githubusercontent.com"
PATIENCE = 30  # seconds for the host to answer
SETS: dict[str, dict[str, Any]] = tomllib.loads(
    (files(__package__) / "datasets.toml").read_text(encoding="utf-8")
)


@dataclass(frozen=True, repr=False)
class ExampleData:
    """A set of files in the cache, with its credit and the way to read it.

    Attributes
    ----------
    name, summary, task : str
    credit, licence, source : str
        Whom to cite, the licence of the repository that holds the files, and that repository and commit.
    files, extras : list of Path
        The trial files, and any others that come with them.
    columns, recode : mapping
        For `crosslevel.tasks.read_trials`, and every function that reads trials.
    """

    name: str
    summary: str
    task: str
    credit: str
    licence: str
    source: str
    files: list[Path]
    extras: list[Path]
    columns: Mapping[str, str] = field(default_factory=dict)
    recode: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def read(self, keep: Mapping[str, Any] | None = None) -> Reading:
        """Return the trials, which ``score`` and ``fit`` take in place of files. `keep` selects rows."""
        from crosslevel.tasks.reading import read_trials

        return read_trials(self.files, self.task, self.columns, self.recode, keep)

    @property
    def command(self) -> str:
        """A shell command that scores the files. ``fit`` takes the same options."""
        words = ["crosslevel", "score", *map(str, self.files), "--task", self.task]
        for role, header in self.columns.items():
            words += ["--column", f"{role}={header}"]
        for role, codes in self.recode.items():
            words += [word for old, new in codes.items() for word in ("--recode", f"{role}:{old}={new}")]
        return shlex.join(words)

    def _facts(self) -> dict[str, str]:
        facts = {self.name: self.summary, "Credit": self.credit, "Licence": self.licence}
        return facts | {"Source": self.source, "To read it": self.command}

    def __repr__(self) -> str:
        return "\n".join(f"{title}: {text}" for title, text in self._facts().items())

    def _repr_html_(self) -> str:
        return "".join(f"<p><b>{title}:</b> {html.escape(text)}</p>" for title, text in self._facts().items())


class Listing(dict[str, str]):
    """Each set's name, and a line about it."""

    def __repr__(self) -> str:
        return "\n".join(f"{name:<22}{line}" for name, line in self.items())


@overload
def example_data(name: str) -> ExampleData: ...
@overload
def example_data(name: None = None) -> Listing: ...
def example_data(name: str | None = None) -> ExampleData | Listing:
    """Fetch a public set of trials, unless it is in the cache already. Without a `name`, list the sets.

    Each file comes from a pinned commit, and must match its SHA-256. The cache is ``data`` in
    ``$CROSSLEVEL_CACHE``, or in the user's cache folder.

    Raises
    ------
    DownloadError
        If a file cannot be fetched, or is not the one expected. Nothing of it is kept.
    """
    if name is None:
        return Listing({key: f"{entry['task']}: {entry['summary']}" for key, entry in SETS.items()})
    if name not in SETS:
        raise unknown("example data", str(name), SETS)
    entry: dict[str, Any] = {"extras": []} | SETS[name]
    repository, commit = entry.pop("repository"), entry.pop("commit")
    for kind in ("files", "extras"):
        entry[kind] = [_fetch(f"{HOST}/{repository}/{commit}", **file) for file in entry[kind]]
    return ExampleData(name, source=f"{repository} on GitHub, commit {commit}", **entry)


def _fetch(base: str, file: str, path: str, sha256: str) -> Path:
    try:
        import pooch
    except ImportError:
        raise InputError("Example data need pooch. Install crosslevel with its extra, `teach`.") from None
    url, target = f"{base}/{path}", cache_folder("data") / file
    store = pooch.Pooch(target.parent, "", {target.name: f"sha256:{sha256}"}, {target.name: url})
    try:
        return Path(store.fetch(target.name, downloader=pooch.HTTPDownloader(timeout=PATIENCE)))
    except OSError as error:  # as are all the errors of requests
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"status {status}" if status else error.strerror or type(error).__name__
        raise DownloadError(
            f"Could not fetch {url} ({cause}). Try again when online, or save that file as {target}."
        ) from None
    except ValueError:
        raise DownloadError(
            f"{url} did not match its checksum, and was discarded. A proxy or a login page may have answered "
            "in its place: try another network."
        ) from None
