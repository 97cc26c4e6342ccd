"""A database together with what it holds."""

from sidx.chain import Chain
from sidx.database import Database


class Store(Database):
    """The lake of one chain and network, and the tables decoded from it. `open_bound` makes one."""

    chain: Chain
    passphrase: str
