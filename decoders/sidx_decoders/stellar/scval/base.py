"""What every pattern is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from sidx_decoders.stellar.scval.wire import Cursor, Match


class Pattern(ABC):
    """A picture of one SCVal. Its `repr` tells it from any pattern that decodes differently."""

    @abstractmethod
    def match(self, at: Cursor) -> Match:
        """The SQL that reads a value of this shape."""

    @abstractmethod
    def prefixes(self) -> frozenset[bytes]:
        """Every value that fits starts with one of these."""

    @property
    def literals(self) -> tuple[bytes, ...] | None:
        """The XDR of all values that fit, where the pattern lists them."""
        return None

    def may_overlap(self, other: "Pattern") -> bool:
        """False only if no value can fit both."""
        return any(a.startswith(b) or b.startswith(a) for a in self.prefixes() for b in other.prefixes())


def prefixed(header: bytes, first: Iterable[Pattern]) -> frozenset[bytes]:
    """The prefixes of a container, from its header and the first of its items."""
    return frozenset(header + prefix for prefix in next((item.prefixes() for item in first), [b""]))
