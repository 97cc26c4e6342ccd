"""A synthetic contract with a spec and no events, which is called directly and through a batcher."""

import hashlib

from sidx.testing import builders as b
from tests.support import specs
from tests.support.wasm import function_spec, struct_spec, wasm_with_spec

ORCHARD, BATCHER, TOKEN = map(b.contract, ("orchard", "batcher", "token"))
ALICE, BOB = b.account("alice"), b.account("bob")
WASM = wasm_with_spec(
    struct_spec("Tree", {"stake": "i128", "grade": specs.option("u32")}),
    specs.error_spec("Fault", Unripe=3, Frost=10),
    function_spec("plant", {"farmer": "address", "amount": "i128"}, doc="Plants a tree."),
    function_spec("pick", {"rows": specs.vec("u32")}, specs.result("i128", "Fault")),
    function_spec("hand_over", {"caller": "address"}),
    function_spec("__check_auth", {"payload": "bytes"}),
)
HASH = hashlib.sha256(WASM).hexdigest()


def plant(farmer, amount):
    tree = b.storage(ORCHARD, ["Tree", farmer], after={"stake": amount, "grade": None})
    return b.transaction(b.invocation(ORCHARD, "plant", farmer, amount, does=[tree]), source=farmer, fee=100)


def pick(*rows, **outcome):
    return b.invocation(ORCHARD, "pick", [b.u32(row) for row in rows], **outcome)


def history(**options):
    chain = b.Chain(**options)
    chain.add(b.upload(WASM), b.deployment(ORCHARD, HASH, {("Owner",): ALICE, ("Seen", BOB): True}))
    chain.add(plant(ALICE, 5), plant(BOB, 7), b.balance(ALICE, "native", 10**8, 25 * 10**6))
    felled = b.storage(ORCHARD, ["Tree", BOB], before={"stake": 7, "grade": None})
    # As long as `Tree`, so that only its name tells the two keys apart.
    debt = b.storage(ORCHARD, ["Debt", BOB], after={"stake": 1, "grade": None})
    batch = [pick(1, 2, returns=30, does=[felled, debt]), pick(3, returns=4), pick(9, error=3)]
    chain.add(b.invocation(BATCHER, "run", does=batch))
    chain.add(pick(8, error=10, does=[b.invocation(TOKEN, "transfer", error=10)]))
    return chain
