"""The error for bytes or text that are not what the wire format says."""

OTHER_NETWORK = "is of another network"
"""In the message for such a ledger. The commit log keeps only an error's text, and an audit looks for this."""


class WireError(ValueError):
    """Damaged or foreign input. The message gives the cause; the caller adds where the input came from."""


class OtherNetworkError(WireError):
    """A ledger whose transactions were signed for another network."""
