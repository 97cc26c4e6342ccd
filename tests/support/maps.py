"""Maps whose keys are containers."""

from stellar_sdk import xdr

from sidx.testing import builders as b


def map_in_order(*pairs):
    return xdr.SCVal(xdr.SCValType.SCV_MAP, map=xdr.SCMap([xdr.SCMapEntry(*map(b.val, pair)) for pair in pairs]))
