"""The real samples beside the checkout. Tests that need them skip where they are absent."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
LEDGERS = SHARED / "data" / "ledgers"
EVENTS = SHARED / "data" / "events"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real samples in ../shared are absent")
