"""What a source is. Built-in and third-party sources implement the same few methods."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from sidx.errors import OTHER_NETWORK, DatabaseUnavailableError, SourceError, SourceUnavailableError
from sidx.ranges.spans import LAST_LEDGER, Span, Spans
from sidx.settings import SourceSettings

if TYPE_CHECKING:
    import pyarrow

ALL_LEDGERS = Span(2, LAST_LEDGER)
FROM_THE_FIRST = Span(0, LAST_LEDGER)
"""As `within`, it also asks for the old ledgers that a source offers only to a job that names its start."""
POLL_SECONDS = 0.15


class Oldest(int):
    """A first ledger that was chosen as the oldest on offer, and that may move on if the source lets it go."""


class SourceOptions(SourceSettings, arbitrary_types_allowed=True):
    """What an opener is given: the settings for sources, and the job's signal to stop."""

    stop: threading.Event = Field(default_factory=threading.Event)
    """Once set, every wait and request ends at once with SourceStoppedError."""

    @classmethod
    def of(cls, settings: SourceSettings, stop: threading.Event) -> Self:
        return cls(**settings.model_dump(include=set(SourceSettings.model_fields), exclude_unset=True), stop=stop)


class SourceStoppedError(SourceUnavailableError):
    """The job was told to stop while a source was waiting."""


class RetriesSpentError(SourceUnavailableError):
    """An outage that has lasted through all the tries of a request."""


def is_outage(error: BaseException) -> bool:
    """Whether a source or a database is away, and may come back."""
    is_unavailable = isinstance(error, DatabaseUnavailableError | SourceUnavailableError)
    return is_unavailable and not isinstance(error, SourceStoppedError)


def is_worth_retrying(error: BaseException) -> bool:
    """Whether it is an outage that no inner loop has tried again already."""
    return is_outage(error) and not isinstance(error, RetriesSpentError)


class LedgerGoneError(SourceError):
    """The source no longer holds a ledger, and none before `oldest`."""

    def __init__(self, message: str, oldest: int) -> None:
        super().__init__(message)
        self.oldest = oldest


@dataclass(frozen=True)
class LedgerObject:
    """Consecutive ledgers that are read in one piece."""

    name: str
    span: Span
    read: Callable[[], bytes]
    """Returns the decompressed XDR. It does the slow work, and is called on worker threads."""
    is_batch: bool = True
    """Whether the XDR is a LedgerCloseMetaBatch, and not one bare LedgerCloseMeta."""


class LedgerSource(ABC):
    """Whole ledgers. Every failure is a SourceError, and an outage a SourceUnavailableError."""

    name: str
    """Appears in messages and logs, so it holds no secret."""
    reorg_depth = 0
    """How many of its newest ledgers may yet be replaced by others."""
    can_search = False

    @abstractmethod
    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        """The ledgers that can be read now."""

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        """The XDR objects that hold an available span, oldest first. The first and the last may reach beyond it."""
        raise SourceError(f"{self.name} has no Stellar ledgers: it does not implement `objects`")

    def hash_of(self, ledger: int) -> bytes | None:
        """That of the ledger which the source has at this height now, if any. It is asked only if `reorg_depth`."""
        return None

    def told_close_time(self, ledger: int) -> int | None:
        """In seconds since the epoch, if the source says so apart from the ledger, which then need not be decoded."""
        return None

    def search(self, span: Span, contracts: Collection[str], topics: Collection[bytes]) -> Iterator[tuple[Span, Any]]:
        """The contracts' events with one of these first topics, without their ledgers. It is asked if `can_search`.

        It gives adjacent spans from the newest down, each with a `lake.batches.Batch` of all such events in it.
        """
        raise NotImplementedError

    def latest(self) -> int | None:
        """The newest ledger, if there is one. A follower asks after each `wait`."""
        return max((span.last for span in self.available()), default=None)

    def wait(self, after: int, stop: threading.Event) -> None:
        """Return when it is worth asking for a ledger later than `after`, or when `stop` is set."""
        stop.wait(POLL_SECONDS)

    def reserve(self, ledgers: Spans) -> Spans:
        """Those of the ledgers that are still there. They are about to be read, and the oldest must not slip away."""
        return ledgers

    def why_missing(self, span: Span) -> str | None:
        """For ledgers that were asked for and are not available, if there is more to say than that."""
        return None


class EventSource(ABC):
    """An excerpt: some events, without the rest of their ledgers."""

    name: str

    @abstractmethod
    def batches(self) -> "Iterator[pyarrow.Table]":
        """Tables in the stored columns of `soroban_events`, none empty. Events come in any order, and may repeat."""


Source = LedgerSource | EventSource

SourceOpener = Callable[[str, str, SourceOptions], Sequence[Source]]
"""Takes a SOURCE argument, the network's passphrase and the options. Returns no source for text of another kind."""


def require_network(name: str, found: str, expected: str) -> None:
    if found != expected:
        advice = "Choose it with --network, in a database of its own"
        raise SourceError(f"{name} is of another network: {found!r}, not {expected!r}. {advice}", OTHER_NETWORK)
