"""The interface that a contract declares in the `contractspecv0` section of its WASM file (SEP-48)."""

from stellar_sdk import xdr
from stellar_sdk.sep.contract_spec import ContractSpec
from stellar_sdk.sep.exceptions import InvalidWasmError

from sidx_decoders.errors import WireError

_MAGIC = b"\0asm"


def spec_entries(wasm: bytes) -> list[xdr.SCSpecEntry]:
    """The functions, types and events that a contract declares, in order. A WASM with no spec has none."""
    if not wasm.startswith(_MAGIC):
        raise WireError("not a WASM file: it does not start with \\0asm")
    try:
        return list(ContractSpec.from_wasm(wasm))
    except InvalidWasmError as error:
        raise WireError(f"the WASM file is damaged: {error}") from error
