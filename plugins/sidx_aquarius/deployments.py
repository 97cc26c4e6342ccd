"""Aquarius on pubnet. Other routers run the same code, and their pools are not Aquarius's."""

from pathlib import Path

ROUTER = "CBQDHNBFBZYE4MKPWBSJOPIYLW4SFSXAXUTSXJN76GNKYVYPCKWC6QUK"

# The versions are inferred from dates and from strings in the binaries, and some builds may be missing.
POOL_WASM = {
    "v1.2": [
        "4f080d249700b9a30ca2e1bb828ecb29e47357cd36b122c7744593cef30b7a08",  # constant
        "f5bdd7c4b58401cd3c28bd4ba4162650fe1971f9b22c27b5be7c4d3664596a96",  # stable
    ],
    "v1.3": [
        "7cecf23b7c8cd6f7768d272f89fd59bf71a8eff0eed07f251c5f47d9570ed435",  # constant
        "29eb1047312dc244e06128910bf60aa71e4104083c5bf41af006177b65216ca0",  # stable
    ],
    "v1.4": [
        "2d770946d5429b0988fd33904cf19b5498823f668cb69a0a5028e988023d2040",  # constant
        "64ef0bc6962f06546c0e00a11877c869d78c08043f79d50ee2c09cb1b837c477",  # stable
    ],
    "v1.5": [
        "b54ba37b7bb7dd69a7759caa9eec70e9e13615ba3b009fc23c4626ae9dffa27f",  # constant
        "2e6f1daed872881ac52bf637328076cd81a3b5a70e46524453a354309c7a3786",  # stable
    ],
    "v1.6": [
        "a1629dcdf9192727296124ca4ef0f5cc5829086073b4cf5b4f42e27331b22ce0",  # constant
        "bb79374086c981f6937907516ba98af68aadf005bc34f0a18a863e7d02d37b48",  # stable
    ],
    "v2": [
        "ae0da5a84b15805c5c7931ac567a8d1b34be3f26b483993d9ff80cb2c3de9852",  # constant
        "f1077e0b77da5e62d596e13aeae4160104cad99e7ef7f3183a6c9b6ec9e747cd",  # stable
        "8875f0c770fb26d3053648856732a649936aed5db246845fa209f9032001b208",  # concentrated
        "12fca5a7a96577273b6d4184cf9c984036cda0e8f0594747e7b2933dced37ee6",  # concentrated
    ],
    "v2+": [
        "155a17b9929ffb1f9e84bd6ef5c00a4d613c1ab5f4ad4c502d84515250cc2907",  # concentrated
    ],
}

# The pools of July 2026, for lakes that start after they were added.
POOLS = Path(__file__).with_name("pools.txt").read_text().split()
