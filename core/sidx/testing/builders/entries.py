"""Changes to entries other than contract data: balances, code and lifetimes. And fills, which are no entries."""

import hashlib

from stellar_sdk import Asset, Keypair, StrKey, xdr

from sidx.testing.builders.effects import Changes, data_key, entry_changes
from sidx.testing.builders.values import Value, account, seeded_bytes

_Type = xdr.LedgerEntryType


def asset(code: str, issuer: int | str = "issuer") -> str:
    """`CODE:ISSUER`, issued by `account(issuer)`. XLM is `"native"`."""
    return f"{code}:{account(issuer)}"


def pool(name: int | str) -> str:
    """The `L…` address of a classic pool, the same for the same name."""
    return StrKey.encode_liquidity_pool(seeded_bytes("pool", name))


def fill(
    asset_sold: str,
    amount_sold: int,
    asset_bought: str,
    amount_bought: int,
    *,
    maker: str = account("maker"),
    offer_id: int = 1,
    pool: str | None = None,
) -> xdr.ClaimAtom:
    """What the operation's source sold and bought: from a `maker`'s offer, or else from a `pool`."""
    legs = xdr_asset(asset_bought), xdr.Int64(amount_bought), xdr_asset(asset_sold), xdr.Int64(amount_sold)
    if pool:
        from_pool = xdr.ClaimLiquidityAtom(_pool_id(pool), *legs)
        return xdr.ClaimAtom(xdr.ClaimAtomType.CLAIM_ATOM_TYPE_LIQUIDITY_POOL, liquidity_pool=from_pool)
    from_offer = xdr.ClaimOfferAtom(account_id(maker), xdr.Int64(offer_id), *legs)
    return xdr.ClaimAtom(xdr.ClaimAtomType.CLAIM_ATOM_TYPE_ORDER_BOOK, order_book=from_offer)


def balance(holder: str, asset: str, before: int | None = None, after: int | None = None) -> Changes:
    """A change to an account (`"native"`) or a trustline: created without `before`, removed without `after`."""
    owner, zero = account_id(holder), xdr.Uint32(0)
    if asset == "native":

        def holding(amount: int) -> xdr.LedgerEntryData:
            rest = xdr.SequenceNumber(xdr.Int64(0)), zero, None, zero, xdr.String32(b""), xdr.Thresholds(bytes(4))
            entry = xdr.AccountEntry(owner, xdr.Int64(amount), *rest, [], xdr.AccountEntryExt(0))
            return xdr.LedgerEntryData(_Type.ACCOUNT, account=entry)

        key = xdr.LedgerKey(_Type.ACCOUNT, account=xdr.LedgerKeyAccount(owner))
    else:
        line = _line_asset(asset)

        def holding(amount: int) -> xdr.LedgerEntryData:
            limit, authorized = xdr.Int64(2**63 - 1), xdr.Uint32(1)
            entry = xdr.TrustLineEntry(owner, line, xdr.Int64(amount), limit, authorized, xdr.TrustLineEntryExt(0))
            return xdr.LedgerEntryData(_Type.TRUSTLINE, trust_line=entry)

        key = xdr.LedgerKey(_Type.TRUSTLINE, trust_line=xdr.LedgerKeyTrustLine(owner, line))
    return entry_changes(key, *(None if amount is None else holding(amount) for amount in (before, after)))


def upload(wasm: bytes, *, restored: bool = False) -> Changes:
    """The upload of a WASM file, or its return from the archive. Its hash is the SHA-256 of `wasm`."""
    digest = xdr.Hash(hashlib.sha256(wasm).digest())
    entry = xdr.ContractCodeEntry(xdr.ContractCodeEntryExt(0), digest, wasm)
    code = xdr.LedgerEntryData(_Type.CONTRACT_CODE, contract_code=entry)
    key = xdr.LedgerKey(_Type.CONTRACT_CODE, contract_code=xdr.LedgerKeyContractCode(digest))
    return entry_changes(key, code if restored else None, code, restored=restored)


def key_hash(contract: str, key: Value, *, temporary: bool = False) -> str:
    """The name, in hex, under which the lifetime of an entry of contract data is kept."""
    return hashlib.sha256(data_key(contract, key, temporary).to_xdr_bytes()).hexdigest()


def lifetime(
    contract: str,
    key: Value,
    before: int | None = None,
    after: int | None = None,
    *,
    temporary: bool = False,
    restored: bool = False,
) -> Changes:
    """A change to the last ledger in which an entry is live: created without `before`, removed without `after`.

    A `restored` entry needs only `after`.
    """
    name = xdr.Hash(bytes.fromhex(key_hash(contract, key, temporary=temporary)))
    old, new = (
        None if last is None else xdr.LedgerEntryData(_Type.TTL, ttl=xdr.TTLEntry(name, xdr.Uint32(last)))
        for last in (after if restored and before is None else before, after)
    )
    return entry_changes(xdr.LedgerKey(_Type.TTL, ttl=xdr.LedgerKeyTtl(name)), old, new, restored=restored)


def eviction(contract: str, key: Value, *, temporary: bool = False) -> Changes:
    """The eviction of an entry at the end of the ledger."""
    name = xdr.LedgerKeyTtl(xdr.Hash(bytes.fromhex(key_hash(contract, key, temporary=temporary))))
    return Changes((), evicted=(data_key(contract, key, temporary), xdr.LedgerKey(_Type.TTL, ttl=name)))


def account_id(address: str) -> xdr.AccountID:
    return Keypair.from_public_key(address).xdr_account_id()


def xdr_asset(name: str) -> xdr.Asset:
    return (Asset.native() if name == "native" else Asset(*name.split(":"))).to_xdr_object()


def _line_asset(name: str) -> xdr.TrustLineAsset:
    if ":" in name:
        return xdr.TrustLineAsset.from_xdr_bytes(xdr_asset(name).to_xdr_bytes())
    return xdr.TrustLineAsset(xdr.AssetType.ASSET_TYPE_POOL_SHARE, liquidity_pool_id=_pool_id(name))


def _pool_id(address: str) -> xdr.PoolID:
    return xdr.PoolID(xdr.Hash(StrKey.decode_liquidity_pool(address)))
