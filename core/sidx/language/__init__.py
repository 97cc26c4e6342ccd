"""The plugin language: tables, roles, parsers and protocols, for any chain. Plugins import it from `sidx`."""

from sidx.language.contracts import Contracts
from sidx.language.latest import Latest
from sidx.language.protocol import Protocol
from sidx.language.rows import Lookup
from sidx.language.steps import Language
from sidx.language.views import Contribution, View
from sidx_decoders.patterns import Column

__all__ = ["Column", "Contracts", "Contribution", "Language", "Latest", "Lookup", "Protocol", "View"]
