"""KALE, a farming game. Its contract emits no events, so calls and storage are read.

In each block of five minutes a farmer plants a stake, works by finding a hash with many leading zeros, and later
harvests the stake with a reward. Amounts are in KALE's base units, with 7 decimals.

Calls that other contracts make need the dataset `invocations`. Without it `kale_harvests` is left out, plants and works
are only the direct ones, and `kale_pail_changes` still shows all three.
"""

from sidx import (
    I128,
    U32,
    U64,
    Address,
    Bool,
    Bytes,
    Contracts,
    Ignored,
    Latest,
    Maybe,
    OrVoid,
    Protocol,
    Row,
    View,
    fields,
    hookimpl,
)


class OfFarmer(Row):
    farmer = Address()


class Plant(OfFarmer, table="kale_plants"):
    """A stake that was put into the current block. It is burnt until its harvest."""

    stake = I128()


class Work(OfFarmer, table="kale_works"):
    """A hash that was submitted for a farmer, by anyone. A better one may follow in the same block."""

    hash = Bytes(size=32)
    nonce = U64()
    zeros = U32("The hash's leading zeros, in hex digits.", sql="length(extract(hash, '^0*'))")


class Harvest(OfFarmer, table="kale_harvests"):
    """A farmer's harvest of one block. Most are made in batches, by another contract."""

    block = U32("The block's index.")
    reward = I128("Minted together with the stake, which it does not include.")
    batcher = Address("The contract that made the call. NULL for a direct one.", optional=True)


class Pail(OfFarmer, table="kale_pail_changes"):
    """A farmer's share in one block, after a plant or a work, or as it was when it was harvested."""

    block = U32("The block's index.")
    stake = I128()
    sequence = U32("The ledger of the plant.")
    gap = U32("The ledgers from the plant to the best work. NULL before any.", optional=True)
    zeros = U32("Those of the best work.", optional=True)
    is_harvested = Bool()


class Block(Row, table="kale_block_changes"):
    """A block, after a plant or a work. Its least and greatest values are the last block's, and scale the rewards."""

    block = U32("The block's index.")
    timestamp = U64("When it began, in Unix seconds.")
    entropy = Bytes("What its hashes start from.", size=32)
    staked_total = I128("The stakes that have no work yet. Those that never get any are added to the reward.")
    normalized_total = I128("The sum of the farmers' scores.")
    min_stake, max_stake = I128(), I128()
    min_gap, max_gap = U32(), U32()
    min_zeros, max_zeros = U32(), U32()


class Farm(Row, table="kale_farm_changes"):
    """The farm's settings."""

    block = U32("The current block's index. NULL during the first.", optional=True)
    asset = Address("KALE's token contract.")
    homesteader = Address("The admin.")
    is_paused = Bool("NULL if it has never been.", optional=True)


# No hashes: the contract has been upgraded in place, and its earlier code is not known.
farm = Contracts(
    "farm",
    pubnet=["CDL74RF5BLYR2YBLCCI7F5FB6TPSCLKEJUBSD2RSVWZ4YHF3VMFAIGWA"],
    testnet=["CDSWUUXGPWDZG76ISK6SUCVPZJMD5YUV66J2FXFXFGDX25XKZJIEITAO"],
)

PAIL_KEY = ["Pail", Pail.farmer, Pail.block]
PAIL = fields(Pail.sequence, Pail.stake) | {"gap": OrVoid(Pail.gap), "zeros": OrVoid(Pail.zeros)}
BLOCK = fields(Block.timestamp, Block.entropy, Block.staked_total, Block.normalized_total)
BLOCK |= fields(Block.min_stake, Block.max_stake, Block.min_gap, Block.max_gap, Block.min_zeros, Block.max_zeros)

FARMERS = """
SELECT contract_id, farmer, count() AS pails,
    if(kale_pails_is_whole, sum(toInt256(stake)), NULL) AS staked, max(as_of) AS as_of
FROM kale_pails GROUP BY contract_id, farmer
"""

kale = Protocol(
    "kale",
    __doc__,
    parsers=[
        # These need no result, so a lake without invocations still gives the direct ones.
        farm.call("plant", Plant.farmer, Plant.stake, nested=True),
        farm.call("work", Work.farmer, Work.hash, Work.nonce, nested=True),
        farm.invocation("harvest", Harvest.farmer, Harvest.block, returns=Harvest.reward, caller=Harvest.batcher),
        farm.storage(PAIL_KEY, PAIL, set={Pail.is_harvested: False}),
        farm.removal(PAIL_KEY, PAIL, set={Pail.is_harvested: True}),
        farm.storage(["Block", Block.block], BLOCK),
        farm.instance(
            {
                ("FarmIndex",): Maybe(Farm.block),
                ("FarmPaused",): Maybe(Farm.is_paused),
                ("HomesteadAsset",): Farm.asset,
                ("Homesteader",): Farm.homesteader,
            }
        ),
        farm.removal(["Block", U32], into=Ignored),
    ],
    views=[
        Latest("kale_pails", Pail, [Pail.farmer, Pail.block], "The pails that are neither harvested nor expired."),
        Latest("kale_blocks", Block, Block.block, "The blocks that have not expired, and can still be harvested."),
        Latest("kale_farm", Farm, history=False),
        View(
            "kale_farmers",
            FARMERS,
            "Each farmer's known pails. `staked` is NULL unless every pail is known.",
            key=("contract_id", "farmer"),
        ),
    ],
    queries={
        "Rewards by farmer": "SELECT farmer, count() AS harvests, sum(reward) / 1e7 AS kale FROM kale_harvests "
        "GROUP BY farmer ORDER BY kale DESC LIMIT 10",
        "Pails that lack work": "SELECT block, count() AS pails FROM kale_pails WHERE zeros IS NULL GROUP BY block",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [kale]
