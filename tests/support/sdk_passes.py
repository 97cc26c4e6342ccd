"""The oracle's reading of transactions, invocations, trades, balances, code and lifetimes. See `sdk_rows`."""

import hashlib
from collections import Counter, defaultdict

from stellar_sdk import Network, StrKey, scval, xdr
from stellar_sdk.sep.contract_spec import ContractSpec
from stellar_sdk.sep.exceptions import InvalidWasmError

LAST_OPERATION, LAST_TRANSACTION = 4095, 1048575

_HOST_RAN = {"SUCCESS", "TRAPPED", "RESOURCE_LIMIT_EXCEEDED", "INSUFFICIENT_REFUNDABLE_FEE"}


class Applied:
    """A transaction with its envelope, in the same terms for every version of either."""

    def __init__(self, tx_index, applied, envelope):
        self.position = {"tx_hash_bytes": applied.result.transaction_hash.hash, "tx_index": tx_index}
        self.applied, self.envelope = applied, envelope
        self.body = (envelope.v0 or envelope.v1 or envelope.fee_bump.tx.inner_tx.v1).tx
        self.source = _account(self.body.source_account_ed25519 if envelope.v0 else self.body.source_account)
        outer = applied.result.result.result
        self.successful = outer.code.name in ("txSUCCESS", "txFEE_BUMP_INNER_SUCCESS")
        self.bumped = outer.inner_result_pair
        self.outcome = self.bumped.result.result if self.bumped else outer
        self.results = [_chosen(each.tr) if each.tr else each for each in self.outcome.results or ()]
        meta = applied.tx_apply_processing
        self.meta = getattr(meta, f"v{meta.v}") if meta.v else meta
        self.soroban = self.meta.soroban_meta if meta.v == 3 else None
        self.diagnostics = getattr(self.soroban or self.meta, "diagnostic_events", [])
        operations = [each.body.invoke_host_function_op for each in self.body.operations]
        self.functions = {index: each.host_function for index, each in enumerate(operations) if each}

    def changes(self):
        """Those of its operations, each with the operation's index."""
        memory = {}
        for op_index, operation in enumerate(self.meta.operations if self.successful else ()):
            for change, shown in _with_shown(operation.changes, memory):
                yield op_index, change, shown


def _chosen(union):
    """The member of a union that is set, other than its discriminant."""
    return next(value for name, value in vars(union).items() if name != "type" and value is not None)


def _account(value):
    while not isinstance(value, xdr.Uint256):
        value = value.ed25519 if isinstance(value, xdr.MuxedAccountMed25519) else _chosen(value)
    return StrKey.encode_ed25519_public_key(value.uint256)


def _pool(pool_id):
    return StrKey.encode_liquidity_pool(pool_id.pool_id.hash)


def _asset(asset, passphrase):
    """Its name, and its contract's."""
    if pool_id := getattr(asset, "liquidity_pool_id", None):
        return _pool(pool_id), _pool(pool_id)
    name = "native"
    if credit := asset.alpha_num4 or asset.alpha_num12:
        code = _chosen(credit.asset_code).rstrip(b"\0").decode("ascii", "backslashreplace")
        name = f"{code}:{_account(credit.issuer)}"
    from_asset = xdr.ContractIDPreimageType.CONTRACT_ID_PREIMAGE_FROM_ASSET
    origin = xdr.ContractIDPreimage(from_asset, from_asset=xdr.Asset.from_xdr_bytes(asset.to_xdr_bytes()))
    made = xdr.HashIDPreimageContractID(xdr.Hash(Network(passphrase).network_id()), origin)
    preimage = xdr.HashIDPreimage(xdr.EnvelopeType.ENVELOPE_TYPE_CONTRACT_ID, contract_id=made)
    return name, StrKey.encode_contract(hashlib.sha256(preimage.to_xdr_bytes()).digest())


def _data(change):
    """An entry's data, or the key of one that was removed. The two name their members alike."""
    return change.removed or _chosen(change).data


def _with_shown(changes, shown):
    """Each change, with the data that the one before it showed of an entry of its kind."""
    for change in changes.ledger_entry_changes:
        kind = "balance" if _data(change).account or _data(change).trust_line else _data(change).type
        yield change, shown.pop(kind, None)
        if change.state or (change.restored and kind == "balance"):
            shown[kind] = _data(change)


def transactions(txs):
    for tx in txs:
        memo, result = tx.body.memo, tx.outcome.code.name
        if result == "txFAILED":
            result = next((each.code.name for each in tx.results if each.code < 0), result)
        yield tx.position | {
            "source": tx.source,
            "fee_payer": _account(tx.envelope.fee_bump.tx.fee_source) if tx.envelope.fee_bump else tx.source,
            "fee": tx.applied.result.result.fee_charged.int64,
            "successful": tx.successful,
            "result": result,
            "inner_hash_bytes": tx.bumped.transaction_hash.hash if tx.bumped else b"",
            "memo_type": memo.type.name.removeprefix("MEMO_").lower(),
            "memo_bytes": memo.to_xdr_bytes()[4:] if memo.text is None else memo.text,
            "operation_types": [operation.body.type.name.lower() for operation in tx.body.operations],
        }


def classic_trades(txs, passphrase):
    for tx in txs:
        for op_index, result in enumerate(tx.results if tx.successful else ()):
            success = getattr(result, "success", None)
            claims = map(_chosen, getattr(success, "offers", None) or getattr(success, "offers_claimed", ()))
            own = [each.source_account for each in tx.body.operations[op_index : op_index + 1] if each.source_account]
            for index, claim in enumerate(
                each for each in claims if each.amount_sold.int64 or each.amount_bought.int64
            ):
                pool_id = getattr(claim, "liquidity_pool_id", None)
                maker = getattr(claim, "seller_id", None) or getattr(claim, "seller_ed25519", None)
                yield tx.position | {
                    "op_index": op_index,
                    "trade_index": index,
                    "venue": "pool" if pool_id else "order_book",
                    "sender": tx.source,
                    "trader": _account(own[0]) if own else tx.source,
                    "maker": maker and _account(maker),
                    "offer_id": None if pool_id else claim.offer_id.int64,
                    "pool": pool_id and _pool(pool_id),
                    **dict(zip(("asset_sold", "token_sold"), _asset(claim.asset_bought, passphrase), strict=True)),
                    **dict(zip(("asset_bought", "token_bought"), _asset(claim.asset_sold, passphrase), strict=True)),
                    "amount_sold": claim.amount_bought.int64,
                    "amount_bought": claim.amount_sold.int64,
                }


def _in_order(txs):
    """Each list of changes as it was applied, with its transaction, `tx_index` and `op_index`."""
    yield from ((tx.applied.fee_processing, tx, 0, 0) for tx in txs)
    for tx_index, tx in enumerate(txs, 1):
        before = getattr(tx.meta, "tx_changes", None) or getattr(tx.meta, "tx_changes_before", None)
        yield before, tx, tx_index, 0
        yield from ((each.changes, tx, tx_index, op_index) for op_index, each in enumerate(tx.meta.operations))
        yield getattr(tx.meta, "tx_changes_after", None), tx, tx_index, LAST_OPERATION
    yield from ((getattr(tx.applied, "post_tx_apply_fee_processing", None), tx, LAST_TRANSACTION, 0) for tx in txs)


def _holding(data):
    entry = data and (data.account or data.trust_line)
    if not entry:
        return None, None
    balance = getattr(entry, "balance", None)
    return (entry.account_id, getattr(entry, "asset", None)), balance and balance.int64


def balance_changes(txs, passphrase):
    count, memory = 0, defaultdict(dict)
    for changes, tx, tx_index, op_index in _in_order(txs):
        for change, shown in _with_shown(changes, memory[tx, tx_index]) if changes else ():
            (key, after), (shown_key, before) = _holding(_data(change)), _holding(shown)
            before = before if key == shown_key and not change.created else None
            if key and not (change.state or change.restored) and (before is None or before != after):
                asset, token = _asset(key[1] or xdr.Asset(xdr.AssetType.ASSET_TYPE_NATIVE), passphrase)
                place = {"tx_index": tx_index, "op_index": op_index, "change_index": count}
                amounts = {"before": before, "after": after}
                yield tx.position | place | {"holder": _account(key[0]), "asset": asset, "token": token} | amounts
                count += 1


def _spec(wasm):
    try:
        return b"".join(entry.to_xdr_bytes() for entry in ContractSpec.from_wasm(wasm))
    except InvalidWasmError:
        return b""


def contract_code(txs):
    for tx in txs:
        for op_index, change, _ in tx.changes():
            if not (change.updated or change.removed) and (entry := _data(change).contract_code):
                code = {"wasm_hash": entry.hash.hash.hex(), "wasm": entry.code, "spec": _spec(entry.code)}
                yield tx.position | {"op_index": op_index} | code


def contract_lifetimes(txs, ledger):
    rows, latest = [], {}
    for tx in txs:
        for op_index, change, shown in tx.changes():
            if change.state or not (ttl := _data(change).ttl):
                continue
            key, last = ttl.key_hash.hash, 0 if change.removed else ttl.live_until_ledger_seq.uint32
            before = shown.ttl.live_until_ledger_seq.uint32 if shown and shown.ttl.key_hash == ttl.key_hash else -1
            if not change.updated or last > max(before, latest.get(key, -1)):
                latest[key] = last
                rows.append((tx.position["tx_index"], op_index, key, last, bool(change.restored), False))
    evicted = [key.ttl.key_hash.hash for key in getattr(ledger, "evicted_keys", ()) if key.ttl]
    rows += [(LAST_TRANSACTION, 0, key, 0, False, True) for key in evicted]
    names = "tx_index", "op_index", "key_hash_bytes", "live_until", "restored", "evicted"
    return [dict(zip(names, row, strict=True), change_index=index) for index, row in enumerate(rows)]


def _contract(contract_id):
    return StrKey.encode_contract(contract_id.contract_id.hash) if contract_id else ""


def _error(error):
    kind = error.type.name.removeprefix("SCE_").title().replace("_", "")
    if error.contract_code:
        return f"Error({kind}, #{error.contract_code.uint32})"
    return f"Error({kind}, {error.code.name.removeprefix('SCEC_').title().replace('_', '')})"


def _arguments(data):
    if data.type == xdr.SCValType.SCV_VOID:
        return []
    return data.vec.sc_vec if data.vec and len(data.vec.sc_vec) > 1 else [data]


class Calls:
    """One transaction's invocations."""

    def __init__(self, tx):
        self.rows, self._tx, self._open, self._op_index, self._counts = [], tx, [], 0, Counter()
        self._waiting = [(index, each.invoke_contract) for index, each in tx.functions.items() if each.invoke_contract]
        lists = [tx.soroban.events] if tx.soroban else [getattr(each, "events", []) for each in tx.meta.operations]
        self._events = [pair for events in lists for pair in enumerate(events)]
        for diagnostic in tx.diagnostics:
            self._read(diagnostic.event, tx.successful and diagnostic.in_successful_contract_call)
        while tx.diagnostics and tx.successful and self._waiting:
            call = self._waiting[0][1]
            self._begin(None, 0, _contract(call.contract_address.contract_id), call.function_name.sc_symbol, [])

    @property
    def are_lacking(self):
        tx = self._tx
        ran = any(each.code.name.removeprefix("INVOKE_HOST_FUNCTION_") in _HOST_RAN for each in tx.results)
        return ran and not tx.diagnostics and any(each.wasm is None for each in tx.functions.values())

    def _read(self, event, lasts):
        emitter, topics, data = _contract(event.contract_id), event.body.v0.topics, event.body.v0.data
        level = max((row["depth"] + 1 for row in self._open if row["contract_id"] == emitter), default=0)
        kinds = [topic.type.name for topic in topics[1:]]
        if event.type != xdr.ContractEventType.DIAGNOSTIC:
            if lasts and level:
                self._emit(self._open[level - 1], event)
        elif kinds == ["SCV_BYTES", "SCV_SYMBOL"] and topics[0] == scval.to_symbol("fn_call"):
            if len(callee := topics[1].bytes.sc_bytes) == 32:
                self._begin(emitter, level, StrKey.encode_contract(callee), topics[2].sym.sc_symbol, _arguments(data))
        elif len(kinds) == 1 and level and topics[0] == scval.to_symbol("fn_return"):
            self._open[level - 1] |= {"result_xdr": data.to_xdr_bytes(), "error": None, "successful": lasts}
            del self._open[level - 1 :]
        elif kinds == ["SCV_ERROR"] and (level or not emitter):
            for row in self._open:
                if row["depth"] == level - 1 or (row["depth"] >= level and not row["error"]):
                    row["error"] = _error(topics[1].error)

    def _emit(self, row, event):
        for place, (index, real) in enumerate(self._events):
            if (real.contract_id, real.body.v0.data) == (event.contract_id, event.body.v0.data):
                row["event_indexes"].append(index)
                del self._events[: place + 1]
                return

    def _begin(self, caller, level, callee, function, arguments):
        if level or not caller:
            del self._open[level:]
        if level:
            self._open[-1]["error"] = None
        row = self._tx.position | {
            "contract_id": callee,
            "caller": caller or None,
            "function": function,
            "successful": False,
        }
        for op_index, call in self._waiting[: not caller]:
            if (_contract(call.contract_address.contract_id), call.function_name.sc_symbol) == (callee, function):
                self._op_index, arguments = op_index, call.args
                row["successful"] = self._tx.successful
                del self._waiting[0]
        row |= {"op_index": self._op_index, "invocation_index": self._counts[self._op_index], "depth": len(self._open)}
        row |= {"args_xdr": scval.to_vec(arguments).to_xdr_bytes(), "result_xdr": b"", "error": None}
        row |= {"event_indexes": []}
        self._counts[self._op_index] += 1
        self._open.append(row)
        self.rows.append(row)
