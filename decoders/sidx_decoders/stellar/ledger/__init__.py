"""The ledger scanner: `schema` and `marks` give the `walker` its `program`; `collector` makes rows for `columns`."""

from sidx_decoders.stellar.ledger.scanner import Scanner, is_too_deep
from sidx_decoders.stellar.ledger.tables import ASSET_DATASETS, DATASETS, FOR_THE_LOG

__all__ = ["ASSET_DATASETS", "DATASETS", "FOR_THE_LOG", "Scanner", "is_too_deep"]
