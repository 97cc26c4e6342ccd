"""A synthetic network whose entries are made, changed, removed, evicted and restored, and the state that it shows."""

from stellar_sdk import xdr

from sidx.lake.state import Lake
from sidx.testing import builders as b
from tests.state import bank
from tests.support.archives import Network

HOLDERS = [b.account(number) for number in range(8)]
OWNERS = [b.account(number) for number in range(14)]
ASSETS = ["native", b.asset("USD"), b.asset("LONGERCODE"), b.pool(1)]
WASM = b"\0asm\1\0\0\0"


def busy_network(rng, last=143):
    """Ledgers from 2 on, with checkpoints at 63 and 127."""
    network, balances, vaults, archived = Network(first=2), {}, {}, {}
    network.add(b.deployment(bank.BANK, bank.CODE), b.upload(WASM), b.executable_tag(bank.BANK, "t", None, bank.CODE))
    for ledger in range(3, last + 1):
        holder, amount = (rng.choice(HOLDERS), rng.choice(ASSETS)), rng.choice([None, 0, rng.randrange(2**62)])
        parts = [b.balance(*holder, balances.get(holder), amount)] if balances.get(holder) != amount else []
        balances[holder] = amount
        owner = rng.choice(OWNERS)
        temporary = OWNERS.index(owner) % 3 == 0
        debt, until = vaults.pop(owner, (None, None))
        new = rng.randrange(1, 100), max(ledger, until or 0) + rng.randrange(1, 20)
        key, kind = ["Vault", owner], {"temporary": temporary}
        if owner in archived:
            debt = archived.pop(owner)
            vaults[owner] = new = rng.choice([debt, new[0]]), new[1]
            changes = b.storage(bank.BANK, key, debt, new[0], restored=True)
            parts.append(b.transaction(changes, b.lifetime(bank.BANK, key, None, new[1], restored=True)))
        elif debt and until < ledger:
            archived |= {} if temporary else {owner: debt}
            parts.append(b.eviction(bank.BANK, key, **kind))
        else:
            new = rng.choice([new, new, (debt, new[1]), (None, None)]) if debt else new
            vaults |= {owner: new} if new[0] else {}
            changes = [b.storage(bank.BANK, key, debt, new[0], **kind)] if debt != new[0] else []
            parts.append(b.transaction(*changes, b.lifetime(bank.BANK, key, until, new[1], **kind)))
        network.add(*parts)
    return network


def state(db):
    """Each entry's last change in the base or after it, less those that were removed or are gone for good."""
    lake = Lake.read(db)

    def current(table, key, value, order="change_index"):
        columns = f"{key}, {value}, (ledger, tx_index, op_index, {order}) AS place"
        stored = f"SELECT {columns} FROM _base{table} WHERE {lake.base_owners(table).sql_filter()}"
        rows = db.rows(f"{stored} UNION ALL {lake.within(lake.beyond_base).select(table, columns)}", binary=True)
        width = key.count(",") + 1
        return {row[:width]: row[width:-1] for row in sorted(rows, key=lambda row: row[-1])}

    lifetimes = current("_contract_lifetimes", "key_hash", "live_until, evicted")
    values = {}
    for (contract, durability, key), (value,) in current(
        "_contract_storage", "contract_id, toInt8(durability), key_xdr", "after_xdr"
    ).items():
        name = b.key_hash(contract.decode(), xdr.SCVal.from_xdr_bytes(key), temporary=not durability)
        lifetime = lifetimes.get((name.encode(),), (None, False))
        if value and (durability or not lifetime[1]):
            values[contract, durability, key] = (value, *lifetime)
    balances = current("_balance_changes", "holder, asset", "token, after, ledger")
    return {
        "values": values,
        "balances": {key: held for key, held in balances.items() if held[1] is not None},
        "code": current("_contract_code", "wasm_hash", "wasm, spec", "0"),
        "versions": current("_contract_versions", "contract_id, tag", "executable", "0"),
    }
