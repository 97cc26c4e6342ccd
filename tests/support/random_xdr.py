"""Seeded random XDR, generated from the definitions, and random damage to it."""

import os

from stellar_sdk import scval, xdr

from sidx_decoders.stellar.ledger import schema
from tests.support.sdk_passes import Applied
from tests.support.sdk_rows import body_of, envelopes_of, header_hash, transaction_hash

FUZZ_SCALE = 20 if os.environ.get("SIDX_FUZZ") else 1

# Arms that lead to rows are picked more often than their many siblings.
_FAVOURITES = {
    "CONTRACT_DATA",
    "INVOKE_HOST_FUNCTION",
    "HOST_FUNCTION_TYPE_INVOKE_CONTRACT",
    "SC_ADDRESS_TYPE_CONTRACT",
    "PERSISTENT",
    "txSUCCESS",
    "txFEE_BUMP_INNER_SUCCESS",
    "4",
    "opINNER",
    "MANAGE_SELL_OFFER",
    "MANAGE_SELL_OFFER_SUCCESS",
    "PATH_PAYMENT_STRICT_SEND",
    "PATH_PAYMENT_STRICT_SEND_SUCCESS",
    "INVOKE_HOST_FUNCTION_SUCCESS",
}
_CASES_BY_FIELD = {
    "key": ["SCV_LEDGER_KEY_CONTRACT_INSTANCE", "SCV_EXECUTABLE_TAG", "SCV_BOOL"],
    "val": ["SCV_CONTRACT_INSTANCE", "SCV_BYTES"],
    "data": ["CONTRACT_DATA"] * 4 + ["ACCOUNT", "TRUSTLINE", "TTL", "CONTRACT_CODE"],
    "body": ["INVOKE_HOST_FUNCTION"],
}
_DEEPEST = 24


def word(number):
    return (number % 2**32).to_bytes(4, "big")


class RandomXdr:
    """Hashes and strings come from small pools, so that the same contract and key turn up again."""

    def __init__(self, rng):
        self._rng, self._schema = rng, schema.stellar_schema()
        self._hashes = [rng.randbytes(32) for _ in range(2)]

    def make(self, class_):
        return class_.from_xdr_bytes(self._value(schema.Named(class_.__name__), 0))

    def ledger(self, sequence, passphrase):
        """Random in every part, except for what ties a ledger together."""
        meta = self.make(xdr.LedgerCloseMeta)
        ledger = body_of(meta)
        envelopes = envelopes_of(ledger)[:]
        self._rng.shuffle(envelopes)
        result_class = xdr.TransactionResultMetaV1 if meta.v == 2 else xdr.TransactionResultMeta
        ledger.tx_processing = [self.make(result_class) for _ in envelopes]
        for applied, envelope in zip(ledger.tx_processing, envelopes, strict=True):
            applied.result.transaction_hash = xdr.Hash(transaction_hash(envelope, passphrase))
            self._add_calls(Applied(0, applied, envelope))
        header = ledger.ledger_header.header
        header.ledger_seq = xdr.Uint32(sequence)
        header.scp_value.close_time = xdr.TimePoint(xdr.Uint64(self._rng.getrandbits(32)))
        ledger.ledger_header.hash = xdr.Hash(header_hash(header))
        return meta

    def _add_calls(self, tx):
        """Diagnostics in the host's forms and in no sound order, among copies of the transaction's events."""
        rng, holder = self._rng, tx.soroban or tx.meta
        if not hasattr(holder, "diagnostic_events") or rng.random() < 0.3:
            return
        events = tx.soroban.events if tx.soroban else [event for each in tx.meta.operations for event in each.events]
        functions = [each.invoke_contract.function_name for each in tx.functions.values() if each.invoke_contract]
        for _ in range(rng.randrange(12)):
            step = self.make(xdr.DiagnosticEvent)
            function = xdr.SCVal(xdr.SCValType.SCV_SYMBOL, sym=rng.choice([*functions, xdr.SCSymbol(b"f")]))
            call = [scval.to_symbol("fn_call"), scval.to_bytes(rng.choice(self._hashes)), function]
            error = [scval.to_symbol("error"), xdr.SCVal(xdr.SCValType.SCV_ERROR, error=self.make(xdr.SCError))]
            step.event.body.v0.topics = rng.choice([call, call, [scval.to_symbol("fn_return"), function], error])
            if events and rng.random() < 0.3:
                step.event = rng.choice(events)
            elif rng.random() < 0.8:
                step.event.type = xdr.ContractEventType.DIAGNOSTIC
            holder.diagnostic_events.append(step)

    def _value(self, type_, depth, field=""):
        rng = self._rng
        match type_:
            case schema.Named(name):
                return self._value(self._schema[name], depth + 1, field)
            case schema.Fixed(size):
                return rng.choice(self._hashes) if size == 32 else rng.randbytes(size)
            case schema.Opaque(limit):
                content = rng.choice([b"", self._hashes[0], rng.randbytes(rng.randrange(70))])[:limit]
                return word(len(content)) + content + bytes(-len(content) % 4)
            case schema.Option(item):
                return word(1) + self._value(item, depth) if depth < _DEEPEST and rng.random() < 0.6 else word(0)
            case schema.Array(item, limit):
                count = min(limit, self._count(item, depth, field))
                return word(count) + b"".join(self._value(item, depth) for _ in range(count))
            case schema.Struct(fields):
                return b"".join(self._value(each.type, depth, each.name) for each in fields)
            case schema.Union(arms):
                arm = self._arm(arms, depth, field)
                return word(self._schema.value(arm.case)) + self._value(arm.field.type, depth, arm.field.name)

    def _count(self, item, depth, field):
        if depth >= _DEEPEST or field == "txProcessing":
            return 0
        if field in ("topics", "changes", "offers", "offersClaimed"):
            return self._rng.randrange(8)
        is_recursive = item.name in ("SCVal", "SCMapEntry", "SCPQuorumSet") or field in (
            "subInvocations",
            "nestedDelegates",
        )
        return self._rng.choice([0, 0, 1, 2] if is_recursive or depth > 12 else [0, 1, 1, 2])

    def _arm(self, arms, depth, field):
        if depth >= _DEEPEST:
            return arms[0]
        cases = _CASES_BY_FIELD.get(field) or sorted(_FAVOURITES)
        favoured = [arm for case in cases for arm in arms if arm.case == case]
        return self._rng.choice(favoured if favoured and self._rng.random() < 0.6 else arms)


def damaged(data, rng):
    """`data` cut short, or with one small run of it changed, dropped or repeated."""
    at = rng.randrange(len(data))
    start = at - at % 4
    match rng.randrange(6):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        case 2:
            return data[:start] + data[start + 4 * rng.randint(1, 12) :]
        case 3:
            return data[: start + 4 * rng.randint(1, 12)] + data[start:]
        case 4:
            return data[:start] + word(rng.choice([-1, -4, 2**31, 2**31 - 1, 2**30, len(data)])) + data[start + 4 :]
        case _:
            return data[:start] + word(rng.randrange(24)) + data[start + 4 :]
