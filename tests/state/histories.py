"""Random synthetic histories of the bank, with what its views must show after each ledger."""

import random

from sidx.testing import builders as b
from tests.state.bank import BANK, CODE, holdings, lifetime, rate, vault

FIRST = 2
OWNERS = [b.account(number) for number in range(6)]
TEMPORARY = OWNERS[:3]
ASSETS = ["xlm", "usd", "eur"]
GOLD = b.asset("GOLD", "issuer")

QUERIES = {
    "vaults": "SELECT owner, debt, ledger, is_whole FROM bank_vaults",
    "holdings": "SELECT owner, asset, amount FROM bank_holdings",
    "rates": "SELECT asset, rate, ledger FROM bank_rates",
    "gold": "SELECT holder, after, ledger FROM bank_gold",
}


def shown(db):
    """The views' rows, and what all of them say of how far they are known."""
    rows = {name: db.rows(sql.replace("SELECT", "SELECT as_of, is_whole,")) for name, sql in QUERIES.items()}
    # An odd value leaves the vaults not whole, so their rows say that themselves.
    known = {(row[0], row[1] or name == "vaults") for name, each in rows.items() for row in each}
    return {name: sorted(tuple(row[2:]) for row in each) for name, each in rows.items()}, known


class History:
    """A model that shares nothing with the SQL."""

    def __init__(self, seed, count):
        self._dice, self.chain, self.expected = random.Random(seed), b.Chain(first=FIRST), {}
        self._vaults, self._lives, self._holdings, self._rates, self._gold = {}, {}, {}, {}, {}
        self.chain.add(b.deployment(BANK, CODE))
        for ledger in range(FIRST + 1, FIRST + count):
            over = [owner for owner, until in self._lives.items() if until < ledger]
            for owner in over:
                del self._vaults[owner], self._lives[owner]
            steps = self._dice.choices(
                [*[self._vault] * 3, self._extend, self._hold, self._rate, self._pay], k=self._dice.randrange(5)
            )
            parts = [b.transaction(*step(ledger, self._dice.choice(OWNERS))) for step in steps]
            evicted = [owner for owner in over if owner not in self._lives and self._dice.random() < 0.5]
            self.chain.add(*parts, *(b.eviction(BANK, ["Vault", owner], temporary=True) for owner in evicted))
            self.expected[ledger] = self._state()

    def _state(self):
        is_whole = all(debt != "odd" for debt, _ in self._vaults.values())
        vaults = [(owner, *row, is_whole) for owner, row in self._vaults.items() if row[0] not in (0, "odd")]
        return {
            "vaults": sorted(vaults),
            "holdings": sorted((owner, *item) for owner, held in self._holdings.items() for item in held.items()),
            "rates": sorted((asset, *row) for asset, row in self._rates.items()),
            "gold": sorted((holder, *row) for holder, row in self._gold.items()),
        }

    def _vault(self, ledger, owner):
        before, _ = self._vaults.pop(owner, (None, 0))
        options = [each for each in (None, 0, "odd", *self._dice.sample(range(1, 999), 5)) if each != before]
        after = self._dice.choice(options)
        yield vault(owner, before, after, temporary=owner in TEMPORARY)
        if after is not None:
            self._vaults[owner] = after, ledger
        if owner in TEMPORARY and before is None:
            self._lives[owner] = ledger + self._dice.randrange(12)
            yield lifetime(owner, None, self._lives[owner])
        elif owner in TEMPORARY and after is None:
            yield lifetime(owner, self._lives.pop(owner), None)

    def _extend(self, ledger, owner):
        if until := self._lives.get(owner):
            self._lives[owner] += self._dice.randrange(1, 20)
            yield lifetime(owner, until, self._lives[owner])

    def _hold(self, ledger, owner):
        before, assets = self._holdings.get(owner), self._dice.sample(ASSETS, self._dice.randrange(3))
        self._holdings[owner] = {asset: self._dice.randrange(10**6) for asset in assets}
        yield holdings(owner, before, self._holdings[owner])

    def _rate(self, ledger, owner):
        asset, value = self._dice.choice(ASSETS), self._dice.randrange(999)
        self._rates[asset] = value, ledger
        yield rate(asset, value)

    def _pay(self, ledger, owner):
        before, _ = self._gold.pop(owner, (None, 0))
        after = None if before is not None and self._dice.random() < 0.3 else (before or 0) + 1
        if after is not None:
            self._gold[owner] = after, ledger
        yield b.balance(owner, GOLD, before, after)
