"""Small WASM files that hold a contract spec and no code that runs."""

from stellar_sdk import xdr

HEADER = b"\0asm\1\0\0\0"
EMPTY_TYPE_SECTION = b"\1\1\0"


def leb128(number):
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + leb128(rest) if rest else bytes([low])


def custom_section(name, content):
    body = leb128(len(name)) + name + content
    return b"\0" + leb128(len(body)) + body


def section(number, content):
    return bytes([number]) + leb128(len(content)) + content if content else b""


def wasm_with_spec(*entries, sdk=None, code=b"", data=b"", **meta):
    """`sdk` is the version of soroban-sdk. `code` and `data` are the bytes of those sections, and need not run."""
    meta |= {"rssdkver": f"{sdk}#{'0' * 40}"} if sdk else {}
    pairs = [xdr.SCMetaV0(key.encode(), value.encode()) for key, value in meta.items()]
    stream = b"".join(xdr.SCMetaEntry(xdr.SCMetaKind.SC_META_V0, pair).to_xdr_bytes() for pair in pairs)
    spec = custom_section(b"contractspecv0", b"".join(entry.to_xdr_bytes() for entry in entries))
    program = EMPTY_TYPE_SECTION + section(10, code) + section(11, data)
    return HEADER + program + custom_section(b"contractmetav0", stream) + spec


def spec_type(name):
    """A simple type such as "i128", a user's type if capitalised, or an SCSpecTypeDef as it is."""
    if isinstance(name, xdr.SCSpecTypeDef):
        return name
    if name.rpartition("::")[2][0].isupper():
        return xdr.SCSpecTypeDef(xdr.SCSpecType.SC_SPEC_TYPE_UDT, udt=xdr.SCSpecTypeUDT(name.encode()))
    return xdr.SCSpecTypeDef(xdr.SCSpecType[f"SC_SPEC_TYPE_{name.upper()}"])


def event_spec(name, prefix, topics=None, data=None, data_format="map", doc=""):
    """`topics` and `data` map names to types. `data_format` is "single_value", "vec" or "map"."""
    parameters = [
        xdr.SCSpecEventParamV0(
            b"", field.encode(), spec_type(type_), xdr.SCSpecEventParamLocationV0[f"SC_SPEC_EVENT_PARAM_LOCATION_{at}"]
        )
        for at, fields in (("TOPIC_LIST", topics), ("DATA", data))
        for field, type_ in (fields or {}).items()
    ]
    event = xdr.SCSpecEventV0(
        doc.encode(),
        b"",
        name.encode(),
        [xdr.SCSymbol(topic.encode()) for topic in prefix],
        parameters,
        xdr.SCSpecEventDataFormat[f"SC_SPEC_EVENT_DATA_FORMAT_{data_format.upper()}"],
    )
    return xdr.SCSpecEntry(xdr.SCSpecEntryKind.SC_SPEC_ENTRY_EVENT_V0, event_v0=event)


def struct_spec(name, fields, doc=""):
    members = [xdr.SCSpecUDTStructFieldV0(b"", field.encode(), spec_type(type_)) for field, type_ in fields.items()]
    struct = xdr.SCSpecUDTStructV0(doc.encode(), b"", name.encode(), members)
    return xdr.SCSpecEntry(xdr.SCSpecEntryKind.SC_SPEC_ENTRY_UDT_STRUCT_V0, udt_struct_v0=struct)


def function_spec(name, inputs=None, returns=None, doc=""):
    arguments = [
        xdr.SCSpecFunctionInputV0(b"", each.encode(), spec_type(kind)) for each, kind in (inputs or {}).items()
    ]
    outputs = [spec_type(returns)] if returns else []
    function = xdr.SCSpecFunctionV0(doc.encode(), xdr.SCSymbol(name.encode()), arguments, outputs)
    return xdr.SCSpecEntry(xdr.SCSpecEntryKind.SC_SPEC_ENTRY_FUNCTION_V0, function_v0=function)
