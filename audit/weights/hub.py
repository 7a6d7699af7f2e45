"""A model repository on the Hugging Face Hub, through huggingface-hub and its cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import huggingface_hub as hub
import numpy as np
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from audit.errors import AuditError
from audit.watch import watch_tree
from audit.weights.tensors import Bytes, LocalFile, Source

_TIMEOUT = 60


@dataclass(frozen=True)
class RemoteFile:
    path: Path
    size: int
    url: str
    etag: str
    headers: tuple[tuple[str, str], ...]

    def read(self, offset: int, length: int) -> Bytes:
        if not length:
            return np.empty(0, np.uint8)
        span = f"{offset}-{offset + length - 1}"
        headers = {**dict(self.headers), "Range": f"bytes={span}", "Accept-Encoding": "identity"}
        session = hub.get_session()
        with _explained(str(self.path)), session.stream("GET", self.url, headers=headers, timeout=_TIMEOUT) as response:
            hf_raise_for_status(response)
            if not response.headers.get("Content-Range", "").startswith(f"bytes {span}/"):
                raise AuditError(f"{self.path}: the server does not answer range requests; run without --quick")
            content = bytearray(response.read())
        if len(content) != length:
            raise AuditError(f"{self.path}: the server sent {len(content):,} bytes of the {length:,} asked for")
        return np.frombuffer(content, np.uint8)

    def sha256(self) -> str:
        """The Hub names a large file by its SHA-256."""
        return self.etag


class Repository:
    """Every file comes from the commit that the first one came from."""

    def __init__(self, name: str, *, fetch: bool, ranges: bool) -> None:
        self.name = name
        self.id, _, revision = name.partition("@")
        self.path = Path(self.id)
        self.revision: str | None = revision or None
        watch_tree(Path(hub.constants.HF_HUB_CACHE, f"models--{self.id.replace('/', '--')}"))
        self._online = fetch and not hub.constants.HF_HUB_OFFLINE
        self.hint = "" if self._online else "; only the local Hub cache was searched"
        if self._online and (failure := self._why_unreachable()):
            self._online, self.hint = False, f" in the local Hub cache, and the Hub cannot be reached: {failure}"
        self._ranges = ranges and self._online

    def _why_unreachable(self) -> str | None:
        """Asked once, because a download would try again for half a minute, for each file that may exist."""
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(self.id, "config.json", revision=self.revision), timeout=_TIMEOUT)
        except errors.HfHubHTTPError, errors.HFValidationError:
            return None  # an answer, which the download will explain
        except Exception as error:
            return _first_line(error)
        return None

    def file(self, name: str) -> Path | None:
        path = None
        with _explained(self.name), _if_present():
            path = hub.hf_hub_download(self.id, name, revision=self.revision) if self._online else self._cached(name)
        if path:
            self.revision = Path(path).parent.name
        return Path(path) if path else None

    def _cached(self, name: str) -> str | None:
        found = hub.try_to_load_from_cache(self.id, name, revision=self.revision)
        return found if isinstance(found, str) else None

    def weights(self, name: str) -> Source | None:
        if self._ranges and not self._cached(name):
            return self._remote(name)
        path = self.file(name)
        return LocalFile(path) if path else None

    def has(self, name: str) -> bool:
        return (self._remote(name) if self._online else self.file(name)) is not None

    def _remote(self, name: str) -> RemoteFile | None:
        url = hub.hf_hub_url(self.id, name, revision=self.revision)
        found = None
        with _explained(self.name), _if_present():
            found = hub.get_hf_file_metadata(url, timeout=_TIMEOUT)
        if found is None:
            return None
        if found.size is None or found.etag is None:
            raise AuditError(f"{self.name}: the Hub does not tell the size and hash of {name}")
        # A large file lies on another host, under a signed address; the user's token is for the Hub alone.
        on_hub = found.location.startswith(f"{hub.constants.ENDPOINT}/")
        headers = build_hf_headers(token=None if on_hub else False)
        return RemoteFile(self.path / name, found.size, found.location, found.etag, tuple(headers.items()))


@contextmanager
def _if_present() -> Iterator[None]:
    """Passes over a file that the repository lacks. Mirrors say so with a bare 404, without the Hub's error code."""
    try:
        yield
    except errors.RepositoryNotFoundError, errors.RevisionNotFoundError:
        raise
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if not isinstance(answer, errors.HfHubHTTPError) or answer.response.status_code != HTTPStatus.NOT_FOUND:
            raise


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except AuditError:
        raise
    except errors.GatedRepoError as error:
        raise AuditError(f"{name} is gated; accept its terms on the Hub and run `hf auth login`") from error
    except errors.RevisionNotFoundError as error:
        raise AuditError(f"{name}: the Hub has no such revision") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise AuditError(f"{name} is neither a folder here nor a Hub model that you can read") from error
    except Exception as error:  # the HTTP library, and so its exceptions, changes between huggingface-hub's versions
        raise AuditError(f"{name} is not here, and the Hub cannot be reached: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0]
