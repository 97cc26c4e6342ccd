"""Settings: options first, then `SIDX_*` variables, then `sidx.toml`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic_settings
from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError, ValidationInfo

from sidx.chain import InputParsers
from sidx.errors import SettingsError
from sidx.text import did_you_mean

DEFAULT_FILE = Path("sidx.toml")
_NO_ADDITIONS: dict[str, Any] = {"plugins": {}, "tokens": []}
"""What a file says by leaving them out. With no file at all they stay unset, and the database keeps what it has."""


def _parsed_as(kind: str) -> AfterValidator:
    def validate(text: str, info: ValidationInfo) -> str:
        try:
            return str(getattr(info.context, kind)(text))
        except SettingsError as error:  # pydantic tells the key only of a ValueError.
            raise ValueError(str(error)) from None

    return AfterValidator(validate)


Contract = Annotated[str, _parsed_as("contract")]
WasmHash = Annotated[str, _parsed_as("code_hash")]
# Tags in brackets are left out of the key that an error names.
ContractList = Annotated[
    Annotated[list[Contract], Tag("[list]")] | Annotated[dict[str, list[Contract]], Tag("[table]")],
    Discriminator(lambda value: "[table]" if isinstance(value, dict) else "[list]"),
]


class RoleAdditions(BaseModel):
    """The contracts and WASM hashes that an operator adds to one role of a plugin."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    contracts: ContractList = []
    wasm: dict[str, list[WasmHash]] = {}


class Token(BaseModel):
    """A token that an operator adds to the `tokens` view."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    contract: Contract
    symbol: str
    decimals: int | None = Field(None, ge=0, le=76)
    ticker: str | None = Field(None, min_length=1)
    """What the oracles call it. `USD` makes it a dollar."""


class SourceSettings(BaseModel):
    """How remote sources are read. What is left as None for S3 comes from the standard AWS variables and files."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    s3_endpoint: str | None = Field(default=None, repr=False)
    s3_region: str | None = None
    s3_anonymous: bool = False
    s3_concurrency: int = Field(default=128, gt=0)
    rpc_rate_limit: float = Field(default=10.0, gt=0)
    """Requests a second."""
    rpc_page_size: int = Field(default=20, gt=0)
    source_timeout: float = Field(default=30.0, gt=0, allow_inf_nan=False)
    """Seconds without an answer after which a request has failed."""
    source_retries: int = Field(default=5, ge=0)
    confirmations: int = Field(default=0, ge=0)
    """How many blocks to stay behind an EVM node's head."""
    reorg_depth: int = Field(default=128, gt=0)
    """The most blocks that are taken back when an EVM node has changed to another fork."""
    skip_proofs: frozenset[Literal["hash", "receipts", "gas", "log_index", "bloom", "traces", "diffs"]] = frozenset()
    """The proofs that an EVM block is complete which do not hold on this chain."""


class Settings(SourceSettings):
    """Everything that can be set. `network` holds a passphrase, or None for the one that the database has."""

    db: str = Field(".sidx", min_length=1, repr=False)
    network: Annotated[str, Field(min_length=1), _parsed_as("network")] | None = None
    log_format: Literal["text", "json"] = "text"
    plugins: dict[str, dict[str, RoleAdditions]] = {}
    tokens: list[Token] = []
    serve_token: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = Field(default=None, repr=False)
    serve_origins: tuple[Annotated[str, Field(pattern=r"^(\*|[a-z-]+://[^/A-Z\s]+)$")], ...] = ()
    """The origins of other sites whose pages may use the server, or `*`."""
    serve_hosts: tuple[str, ...] = ()
    """The names under which a proxy passes requests on to loopback."""
    serve_timeout: float = Field(default=10.0, gt=0, allow_inf_nan=False)
    """Seconds that a request may wait for its turn, and then take."""

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None, parsers: InputParsers, /, **options: Any) -> Self:
        """The settings from all three places. An option that is None is not given."""
        named_file = config or os.environ.get("SIDX_CONFIG")
        path = _expanded(named_file or DEFAULT_FILE)
        given = {key: value for key, value in options.items() if value is not None}
        variables = _read_variables(cls)
        saved = _NO_ADDITIONS | _read_file(path) if named_file or path.exists() else {}
        origins = {key: f"{path}: {key}" for key in saved}
        origins |= {key: f"SIDX_{key.upper()}" for key in variables} | {key: key for key in given}
        try:
            return cls.model_validate(saved | variables | given, context=parsers)
        except ValidationError as error:
            raise SettingsError("\n".join(_explain(problem, origins) for problem in error.errors())) from None

    @property
    def location(self) -> str:
        """The database's URL or directory."""
        return self.db.strip() if "://" in self.db else str(_expanded(self.db))


def _expanded(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise SettingsError(f"{path}: there is no such user's home directory") from None


def _read_variables(settings: Any) -> dict[str, Any]:
    """`Settings` is no `BaseSettings`, whose constructor would lose the parsers on their way to the validators."""
    try:
        return pydantic_settings.EnvSettingsSource(settings, env_prefix="SIDX_", env_ignore_empty=True)()
    except pydantic_settings.SettingsError:
        raise SettingsError(
            "SIDX_PLUGINS and SIDX_TOKENS hold JSON, in the shape of their part of sidx.toml. "
            "So does any other list, such as SIDX_SERVE_ORIGINS"
        ) from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    if isinstance(db := saved.get("db"), str) and db and "://" not in db:
        saved["db"] = str(path.parent / _expanded(db))
    return saved


def _explain(problem: Mapping[str, Any], origins: Mapping[str, str]) -> str:
    """Where a value came from and what is wrong with it. pydantic's own text would repeat the value, secret or not."""
    first, *rest = (part for part in problem["loc"] if not str(part).startswith("["))
    place = origins.get(first, first) + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in rest)
    if problem["type"] != "extra_forbidden":
        return f"{place}: {problem['msg'].removeprefix('Value error, ')}"
    table = Settings if not rest else Token if first == "tokens" else RoleAdditions
    hint = did_you_mean(problem["loc"][-1], table.model_fields) or f"the keys there are {', '.join(table.model_fields)}"
    return f"{place} is not a known key; {hint}"
