"""Pairs envelopes with their results by hash, since a ledger lists them in different orders, and writes the calls."""

from typing import Any

from sidx_decoders.stellar.ledger.kernel import PREFIXED, Words, inlined, read
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS, sha256
from sidx_decoders.stellar.ledger.workspace import (
    BUCKETS,
    Workspace,
    add_to_index,
    between,
    contract_of_part,
    hash_at,
    opaque_at,
    set_position,
)

# Hashed whatever they hold, to prove the network. With two, one damaged envelope is not taken for another network.
_PROOF_ENVELOPES = 2


@inlined
def note_invocation(work: Workspace, state: Any) -> None:
    invocation = work.invocations[state.invocations]
    invocation.op_index = state.op_index
    invocation.contract = contract_of_part(work.at)
    invocation.function = opaque_at(work.words, work.at[Mark.FUNCTION.value])
    invocation.arguments = between(work.at, Mark.ARGUMENTS, Mark.CALL_END) | PREFIXED
    state.invocations += 1


@inlined
def end_envelope(work: Workspace, state: Any) -> None:
    state.envelopes_read += 1
    if state.invocations == state.first_invocation and state.envelopes_read > _PROOF_ENVELOPES:
        return
    # The envelope's own tag is the tag that is signed. That of the oldest kind, zero, is signed as its source's type.
    start = work.at[Mark.ENVELOPE.value]
    prefix = work.signed_prefix[: DIGEST_WORDS + (work.at[Mark.OLD_ENVELOPE.value] > start)]
    digest = work.digests[state.envelopes]
    sha256(prefix, work.words[start : work.at[Mark.SIGNED_END.value]], digest, work.scratch)
    envelope = work.envelopes[state.envelopes]
    envelope.first_invocation = state.first_invocation
    envelope.invocations_end = state.first_invocation = state.invocations
    envelope.paired = False
    add_to_index(work.envelope_index, read(digest, 0), state.envelopes)
    state.envelopes += 1


@inlined
def is_digest_at(words: Words, position: int, digest: Words) -> bool:
    difference = 0
    for offset in range(DIGEST_WORDS):
        difference |= read(words, position + offset) ^ read(digest, offset)
    return difference == 0


@inlined
def begin_transaction(work: Workspace, state: Any, is_soroban: bool) -> None:
    position = work.at[Mark.TRANSACTION.value]
    state.tx_hash = hash_at(position)
    state.tx_index += 1
    state.successful = work.at[Mark.SUCCESS.value] > position
    fee = work.at[Mark.FEE_CHARGED.value]
    state.awaits_fee_event = (read(work.words, fee) | read(work.words, fee + 1)) != 0
    _pair(work, state, position)
    is_soroban |= state.invocations_end > state.own_invocation
    state.keeps_operation_events = state.successful and (state.soroban if is_soroban else state.classic)
    if state.calls:
        _write_calls(work, state)
    state.op_index = state.event_index = state.after_transaction_index = 0


@inlined
def end_transaction(work: Workspace, state: Any) -> None:
    """Notes meta without classic and fee events: it is older than V4, or its exporter had them turned off."""
    state.lacks_asset_events |= state.awaits_fee_event or work.at[Mark.UNIFIED_META.value] < work.at[Mark.META.value]


@inlined
def _pair(work: Workspace, state: Any, position: int) -> None:
    state.own_invocation = state.invocations_end = 0
    candidate = work.envelope_index[read(work.words, position) % BUCKETS]
    while candidate >= 0:
        envelope = work.envelopes[candidate]
        if not envelope.paired and is_digest_at(work.words, position, work.digests[candidate]):
            envelope.paired = True
            state.paired += 1
            state.own_invocation, state.invocations_end = envelope.first_invocation, envelope.invocations_end
            return
        candidate = work.envelope_index[BUCKETS + candidate]


@inlined
def _write_calls(work: Workspace, state: Any) -> None:
    for index in range(state.own_invocation, state.invocations_end):
        invocation, row = work.invocations[index], work.contract_calls[state.contract_calls]
        set_position(row, state, invocation.contract)
        row.op_index = invocation.op_index
        row.function = invocation.function
        row.args_xdr = invocation.arguments
        row.successful = state.successful
        state.contract_calls += 1


@inlined
def arguments_of(invocations: Any, state: Any, op_index: int) -> Any:
    for index in range(state.own_invocation, state.invocations_end):
        if invocations[index].op_index == op_index:
            return invocations[index].arguments
    return 0
