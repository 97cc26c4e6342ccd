"""What the scanner makes of built ledgers. Each is compared with stellar-sdk as well."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from sidx.testing import builders as b
from sidx_decoders.stellar.ledger import Scanner
from tests.scanner.scanning import pick, scan, wire
from tests.support.sdk_rows import expected_rows, taken_rows

TOKEN, POOL, ALICE, BOB = b.contract("token"), b.contract("pool"), b.account("alice"), b.account("bob")
OLD, NEW = b.wasm_hash("old"), b.wasm_hash("new")
TRANSFER = b.event(TOKEN, "transfer", ALICE, BOB, data=5)
POSITION = "tx_index", "op_index", "event_index"


def wasm(wasm_hash):
    return bytes(4) + bytes.fromhex(wasm_hash)


@pytest.mark.parametrize("protocol", [19, 20, 22, 23, 30])
@pytest.mark.parametrize("meta", [3, 4])
@pytest.mark.parametrize("fee_bump", [False, True])
def test_an_event_gets_the_arguments_of_its_own_transaction(protocol, meta, fee_bump):
    calls = [b.transaction(b.call(POOL, "swap", n), TRANSFER, TRANSFER, meta=meta, fee_bump=fee_bump) for n in (7, 8)]
    rows = scan(*calls, b.transaction(TRANSFER, meta=meta), protocol=protocol)
    assert pick(rows["soroban_events"], *POSITION, "op_args_xdr") == [
        (1, 0, 0, wire([7])),
        (1, 0, 1, wire([7])),
        (2, 0, 0, wire([8])),
        (2, 0, 1, wire([8])),
        (3, 0, 0, None),
    ]
    assert pick(rows["contract_calls"], "tx_index", "contract_id", "function") == [
        (1, POOL, b"swap"),
        (2, POOL, b"swap"),
    ]


@pytest.mark.parametrize("meta", [3, 4])
def test_diagnostic_copies_and_failed_transactions_give_no_event(meta):
    succeeded = b.transaction(TRANSFER, diagnostics=[TRANSFER], meta=meta)
    failed = b.transaction(b.call(TOKEN, "transfer"), successful=False, diagnostics=[TRANSFER], meta=meta)
    rows = scan(succeeded, failed)
    assert pick(rows["soroban_events"], "tx_index", "body_xdr") == [(1, wire(5))]
    assert pick(rows["contract_calls"], "tx_index", "successful") == [(2, False)]


@pytest.mark.parametrize(
    ("protocol", "refunds"), [(22, [(1, 4095, 0), (2, 4095, 0)]), (23, [(1048575, 0, 0), (1048575, 0, 1)])]
)
def test_fee_events_are_numbered_by_stage(protocol, refunds):
    paid, failed = b.transaction(fee=9, refund=2), b.transaction(fee=8, refund=1, successful=False, fee_bump=True)
    events = scan(paid, failed, protocol=protocol)["soroban_events"]
    assert pick(events, *POSITION) == [(0, 0, 0), refunds[0], (0, 0, 1), refunds[1]]
    assert [event["body_xdr"] for event in events] == [wire(9), wire(-2), wire(8), wire(-1)]


def test_event_numbers_restart_with_each_operation():
    operations = [b.operation(*[TRANSFER] * count, classic=True) for count in (2, 0, 1)]
    assert pick(scan(b.transaction(*operations))["soroban_events"], *POSITION) == [(1, 0, 0), (1, 0, 1), (1, 2, 0)]


def test_any_number_of_topics_is_kept():
    rows = scan(b.transaction(b.event(None), b.event(TOKEN, 0, 1, 2, 3, "four", b.u32(5), system=True)))
    columns = "contract_id", "is_system", "topic_count", "topic_3_xdr", "later_topics_xdr", "later_topic_sizes"
    assert pick(rows["soroban_events"], *columns) == [
        ("", False, 0, b"", b"", []),
        (TOKEN, True, 6, wire(3), wire("four") + wire(b.u32(5)), [12, 8]),
    ]


@pytest.mark.parametrize(
    ("dataset", "events", "calls", "changes"),
    [("soroban", 1, 0, 0), ("classic", 2, 0, 0), ("fees", 3, 0, 0), ("calls", 0, 1, 0), ("storage", 0, 0, 1)],
)
def test_datasets_choose_the_rows_but_versions_are_always_kept(dataset, events, calls, changes):
    soroban = b.transaction(b.call(POOL, "new"), TRANSFER, b.deployment(TOKEN, OLD), fee=2, refund=1)
    classic = b.transaction(b.operation(TRANSFER, TRANSFER, classic=True), fee=1)
    counts = pick(
        scan(soroban, classic, datasets=[dataset])["ledgers"],
        "event_count",
        "call_count",
        "storage_count",
        "version_count",
    )
    assert counts == [(events, calls, changes, 1)]


def test_an_unknown_dataset_is_refused():
    with pytest.raises(ValueError, match="unknown datasets: fee"):
        Scanner(b.PUBNET, ["fee"])


def test_storage_rows_are_the_values_that_changed():
    changes = b.transaction(
        b.storage(POOL, "created", after=1, temporary=True),
        b.storage(POOL, "rewritten", 2, 2),
        b.storage(POOL, "updated", 3, 4),
        b.storage(POOL, "restored", 5, 5, restored=True),
        b.storage(POOL, "revived", 6, 7, restored=True),
        b.storage(POOL, "removed", before=8),
    )
    assert pick(
        scan(changes)["contract_storage"], "change_index", "durability", "key_xdr", "before_xdr", "after_xdr"
    ) == [
        (0, "temporary", wire("created"), b"", wire(1)),
        (1, "persistent", wire("updated"), wire(3), wire(4)),
        (2, "persistent", wire("revived"), wire(6), wire(7)),
        (3, "persistent", wire("removed"), wire(8), b""),
    ]


def test_versions_are_every_change_and_the_first_sighting():
    rows = scan(
        b.deployment(TOKEN, OLD),
        b.instance_storage(POOL, OLD, {"paused": False}, {"paused": True}),
        b.sighting(POOL, OLD),
        b.upgrade(POOL, OLD, NEW),
        b.upgrade(POOL, NEW, OLD),
    )
    assert pick(rows["contract_versions"], "tx_index", "contract_id", "previous_executable", "executable") == [
        (1, TOKEN, b"", wasm(OLD)),
        (2, POOL, wasm(OLD), wasm(OLD)),
        (4, POOL, wasm(OLD), wasm(NEW)),
        (5, POOL, wasm(NEW), wasm(OLD)),
    ]


def test_an_owners_tags_are_versions_apart_from_its_own_code():
    reference = b.external_ref(POOL, "")
    rows = scan(
        b.sighting(POOL, b.ASSET_EXECUTABLE),
        b.executable_tag(POOL, "", OLD, OLD),
        b.executable_tag(POOL, "v1", OLD, NEW),
        b.deployment(TOKEN, reference),
    )
    assert pick(rows["contract_versions"], "contract_id", "tag", "executable") == [
        (POOL, None, b.ASSET_EXECUTABLE.to_xdr_bytes()),
        (POOL, b"", wasm(OLD)),
        (POOL, b"v1", wasm(NEW)),
        (TOKEN, None, reference.to_xdr_bytes()),
    ]


@pytest.fixture(scope="module")
def chain():
    chain = b.Chain(first=10)
    for n in range(4):
        effects = b.call(POOL, "swap", n), b.event(b.contract(n), *range(n + 3)), b.sighting(POOL, OLD)
        chain.add(*[b.transaction(*effects, b.storage(POOL, "n", n, n + 1))] * 3**n)
    return chain


@pytest.mark.parametrize(
    ("first", "last", "kept"), [(0, 99, range(10, 14)), (11, 12, range(11, 13)), (20, 30, range(0))]
)
def test_only_the_ledgers_asked_for_are_kept(chain, first, last, kept):
    scanner = Scanner(b.PUBNET)
    assert scanner.add(b.batch_bytes(chain), True, first, last) == kept
    assert taken_rows(scanner) == expected_rows([each.meta for each in chain if each.sequence in kept], b.PUBNET)


def test_taken_tables_are_not_touched_by_later_inputs(chain):
    scanner = Scanner(b.PUBNET)
    scanner.add(b.batch_bytes(chain[3:]), batch=True)
    size, tables = scanner.buffered_bytes, scanner.take()
    assert scanner.buffered_bytes == 0
    for ledger in chain:
        scanner.add(b.batch_bytes([ledger]), batch=True)
    assert taken_rows(scanner) == expected_rows([ledger.meta for ledger in chain], b.PUBNET)
    assert {name: table.to_pylist() for name, table in tables.items()} == expected_rows([chain[3].meta], b.PUBNET)
    assert size == pytest.approx(sum(table.nbytes for table in tables.values()), rel=0.5)
    assert pa.types.is_dictionary(tables["soroban_events"]["contract_id"].type)


def test_input_may_lie_anywhere_in_a_writable_buffer(chain):
    scanner = Scanner(b.PUBNET)
    scanner.add(memoryview(bytearray(b"x" + b.batch_bytes(chain)))[1:], batch=True)
    assert taken_rows(scanner) == expected_rows([ledger.meta for ledger in chain], b.PUBNET)


def test_scanners_on_threads_share_nothing(chain):
    def rows_of(ledger):
        scanner, data = Scanner(b.PUBNET), b.batch_bytes([ledger])
        for _ in range(50):
            scanner.add(data, batch=True)
        return taken_rows(scanner)

    with ThreadPoolExecutor(4) as pool:
        for ledger, rows in zip(chain, pool.map(rows_of, chain), strict=True):
            assert rows == {table: found * 50 for table, found in expected_rows([ledger.meta], b.PUBNET).items()}


def test_a_ledger_with_more_contracts_than_the_indexes_have_buckets():
    sightings = [b.sighting(b.contract(n), OLD) for n in range(4200)]
    assert len(scan(b.transaction(*sightings, *sightings[:50]))["contract_versions"]) == 4200


def test_taken_rows_outlast_later_ones_unless_they_were_lent():
    chain, scanner = b.Chain(first=100), Scanner(b.PUBNET)
    taken = []
    for lent in (False, True, False):
        scanner.add(b.batch_bytes([chain.add(b.event(b.contract("token"), "tick"))]), batch=True)
        taken.append(scanner.take(lent)["soroban_events"])
    assert [table["ledger"].to_pylist() for table in taken] == [[100], [102], [102]]
