"""The error for bytes or text that are not what the wire format says."""


class WireError(ValueError):
    """Damaged or foreign input. The message gives the cause; the caller adds where the input came from."""


class OtherNetworkError(WireError):
    """A ledger whose transactions were signed for another network."""
