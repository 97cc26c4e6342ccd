"""`sidx demo` on an EVM network."""

import shlex
import tempfile


def test_the_demo_needs_no_node_and_ends_in_trades(sidx, workdir, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(workdir))
    ran = sidx("demo", "--network", "gnosis")
    story, suggestions = ran.stdout.split("Try these next:\n")
    trades = [line.split() for line in story.partition("FROM dex_trades")[2].splitlines() if line.startswith("uniswap")]
    assert [(protocol, count) for protocol, _, count, _ in trades] == [
        ("uniswap_v2", "8"),
        ("uniswap_v2", "4"),
        ("uniswap_v3", "6"),
        ("uniswap_v3", "6"),
    ]
    assert ("The demo runs on ethereum" in story, "1 failure" in story, ran.stderr) == (True, True, "")
    assert "uniswap_v2" in sidx(*shlex.split(suggestions.splitlines()[0])[1:]).stdout
