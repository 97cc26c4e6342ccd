"""Why the kernels refuse an input, and how that is put to a user."""

from enum import IntEnum

MAX_DEPTH = 512
MAX_INPUT_SIZE = MAX_COLUMN_SIZE = 2**31 - 1

Fault = IntEnum(
    "Fault",
    "NONE MORE_MARKS TRUNCATED TRAILING UNKNOWN_CASE TOO_LONG PADDING TOO_DEEP "
    "HEADER_HASH CLOSE_TIME NETWORK UNPAIRED BATCH",
    start=0,
)

MESSAGES = {
    Fault.TRUNCATED: "the ledger data is cut short: it ends inside a value, after {size} bytes",
    Fault.TRAILING: "the ledger data is damaged: it goes on after its end at byte {offset}",
    Fault.UNKNOWN_CASE: "the ledger data is damaged, or of a newer protocol: unknown variant at byte {offset}",
    Fault.TOO_LONG: "the ledger data is damaged: the length at byte {offset} is over its limit",
    Fault.PADDING: "the ledger data is damaged: the padding at byte {offset} is not zero",
    Fault.TOO_DEEP: f"the ledger data is nested more than {MAX_DEPTH} deep at byte {{offset}}",
    Fault.HEADER_HASH: "ledger {ledger} is damaged: its header does not match its hash",
    Fault.CLOSE_TIME: "ledger {ledger} is damaged: it closes after the year 2106",
    Fault.NETWORK: "ledger {ledger} is of another network: its transactions were not made for {passphrase!r}",
    Fault.UNPAIRED: "ledger {ledger} is damaged: its transactions do not match their results",
    Fault.BATCH: "the batch is damaged: its ledgers are not those that it names",
}
