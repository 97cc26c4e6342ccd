"""The reply to `eth_chainId`, which tells an EVM node wherever one turns up."""

from typing import Annotated

from pydantic import Field, RootModel

from sidx.chains.evm.networks import PREFIX


class ChainId(RootModel[Annotated[str, Field(pattern="^0x[0-9a-fA-F]+$")]]):
    @property
    def network(self) -> str:
        return f"{PREFIX}{int(self.root, 16)}"
