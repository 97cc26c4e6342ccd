"""cryo-indexer's environment variables, and what they come to as sidx's settings."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlencode

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from sidx.chains.evm.networks import NAMED
from sidx.chains.evm.user_input import parse_network
from sidx.errors import SettingsError
from sidx.ranges.spans import LAST_LEDGER

MODES = {
    "minimal": ("blocks", "transactions", "logs"),
    "extra": ("contracts", "native_transfers", "traces"),
    "diffs": ("balance_diffs", "code_diffs", "nonce_diffs", "storage_diffs"),
}
MODES["full"] = sum(MODES.values(), ())


def _shaped(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.IGNORECASE):
            raise ValueError(f"it must be {expected}")
        return text

    return AfterValidator(check)


_ANY_CASE = BeforeValidator(str.lower)
Block = Annotated[int, Field(ge=0, le=LAST_LEDGER)]
NodeUrl = Annotated[str, _shaped(r"https?://\S+", "a URL that starts with http:// or https://")]
Host = Annotated[
    str, _shaped(r"[\w.-]+|\[[0-9a-f:.]+\]", "a host alone. The rest goes in CLICKHOUSE_PORT and CLICKHOUSE_SECURE")
]


class Variables(BaseModel):
    """Each field is the variable of that name in capitals. Those that mean nothing here have no field."""

    model_config = ConfigDict(frozen=True)

    eth_rpc_url: NodeUrl = Field("", repr=False)
    network_name: str = ""
    clickhouse_host: Host = ""
    clickhouse_port: int = Field(8443, gt=0, le=65535)
    clickhouse_secure: bool = True
    clickhouse_user: str = "default"
    clickhouse_password: str = Field("", repr=False)
    clickhouse_database: str = "blockchain"
    operation: Annotated[Literal["continuous", "historical", "maintain", "auto-maintain", "validate"], _ANY_CASE] = (
        "continuous"
    )
    mode: Annotated[Literal["minimal", "extra", "diffs", "full", "custom"], _ANY_CASE] = "minimal"
    datasets: Annotated[str, _ANY_CASE] = ""
    start_block: Block = 0
    end_block: Block = 0
    batch_size: int = Field(100, gt=0, le=1_000_000)
    confirmation_blocks: NonNegativeInt = 12
    workers: PositiveInt = 1
    requests_per_second: float = Field(20, gt=0)
    max_concurrent_requests: PositiveInt = 2
    max_retries: NonNegativeInt | None = None
    auto_maintain_lookback_hours: int = Field(48, gt=0, le=1_000_000)
    log_level: Annotated[Literal["debug", "info", "warning", "error", "critical"], _ANY_CASE] = "info"

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Self:
        """An empty variable is not set. No error repeats a secret."""
        texts = {name: environment.get(name.upper(), "") for name in cls.model_fields}
        texts = {name: text if name == "clickhouse_password" else text.strip() for name, text in texts.items()}
        try:
            variables = cls.model_validate({name: text for name, text in texts.items() if text})
        except ValidationError as error:
            lines = (f"{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
            raise SettingsError("\n".join(lines).replace("Value error, ", "")) from None
        variables._check()
        return variables

    def _check(self) -> None:
        if not self.eth_rpc_url and self.operation != "validate":
            raise SettingsError("ETH_RPC_URL is not set. It names the node")
        has_end = self.operation == "historical" or (self.end_block and self.operation in ("maintain", "validate"))
        if has_end and self.end_block <= self.start_block:
            raise SettingsError(
                f"END_BLOCK ({self.end_block}) must be above START_BLOCK ({self.start_block}): it is not included"
            )
        if unknown := sorted(self.chosen - {*MODES["full"], "withdrawals"}):
            raise SettingsError(f"DATASETS: {unknown[0]!r} is no dataset. Choose among {', '.join(MODES['full'])}")

    @property
    def chosen(self) -> frozenset[str]:
        """The datasets. Blocks and withdrawals come together."""
        names = set(MODES.get(self.mode) or self.datasets.replace(",", " ").split() or MODES["minimal"])
        together = {"blocks", "withdrawals"}
        return frozenset(names | together if names & together else names)

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """The first and the last block, or None for an open end."""
        return self.start_block or None, self.end_block - 1 if self.end_block else None

    def settings(self, db: str | None, network: str | None, fallback_network: str | None) -> dict[str, Any]:
        """Arguments for an `Indexer`. `db` and `network` take the place of the variables."""
        is_following = self.operation == "continuous"
        return {
            "db": db or self._database_url(),
            "network": _network(network or self.network_name or fallback_network or "ethereum"),
            "confirmations": self.confirmation_blocks if is_following else 0,
            # cryo-indexer gives each of its workers the whole limit.
            "rpc_rate_limit": self.requests_per_second * (1 if is_following else self.workers),
            "source_retries": self.max_retries,
        }

    def _database_url(self) -> str | None:
        if not self.clickhouse_host:
            return None
        login = urlencode({"user": self.clickhouse_user, "password": self.clickhouse_password})
        server = f"{'https' if self.clickhouse_secure else 'http'}://{self.clickhouse_host}:{self.clickhouse_port}"
        return f"{server}/{quote(self.clickhouse_database, safe='')}?{login}"


def _network(name: str) -> str:
    try:
        if network := NAMED.get(name.lower()) or parse_network(name):
            return network
    except SettingsError as error:
        raise SettingsError(f"NETWORK_NAME: {error}") from None
    raise SettingsError(f"NETWORK_NAME: {name!r} is none of {', '.join(NAMED)}. Give the chain ID, as in evm:56")
