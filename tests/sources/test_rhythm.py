"""A follower's loop on a clock that only its own waits and requests move."""

import random
from bisect import bisect
from itertools import accumulate
from statistics import mean

import pytest

from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources
from sidx.errors import SourceUnavailableError
from sidx.ranges import Span
from sidx.sources import SourceOptions
from sidx.sources.rhythm import PolledSource
from sidx.sources.s3_bucket import Bucket
from tests.support.rpc_server import RpcServer
from tests.support.sep54 import lake_objects, stand_in

FIXED_POLL_DELAY = 0.15 / 2
"""The mean delay of asking every 0.15 s."""


class Clock:
    """Also stands in for the event that stops a job."""

    now = 0.0

    def wait(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in ("sources.rhythm", "chains.stellar.sources.rpc"):
        monkeypatch.setattr(f"sidx.{module}.monotonic", lambda: clock.now)
    return clock


class Timetable(PolledSource):
    available = objects = None

    def __init__(self, clock, times):
        super().__init__()
        self.clock, self.times, self.polls = clock, times, 0

    def ask_latest(self):
        self.polls += 1
        return 100 + bisect(self.times, self.clock.now)


def delays_of_following(source, clock, times):
    """Ledger 101 appears at the first of the times. Loading takes 0.3 s."""
    delays = []
    while len(delays) < len(times):
        if new := times[len(delays) : source.latest() - 100]:
            delays += [clock.now - time for time in new]
            clock.wait(0.3)
        else:
            source.wait(100 + len(delays), clock)
    return delays


RHYTHMS = {
    "exact": (lambda rng, number: 5, FIXED_POLL_DELAY),
    "steady": (lambda rng, number: rng.gauss(5.7, 0.05), FIXED_POLL_DELAY),
    "with halts": (lambda rng, number: 60 if number % 50 == 20 else 5, 0.1),
    "quickening": (lambda rng, number: 5 if number < 200 else 4, 0.1),
    "unsteady": (lambda rng, number: rng.gauss(5.7, 0.5), 0.25),
}


@pytest.mark.parametrize("name", RHYTHMS)
def test_one_request_a_second_finds_ledgers_promptly(clock, name):
    rng, (interval, delay_allowed) = random.Random(1), RHYTHMS[name]
    times = list(accumulate(interval(rng, number) for number in range(400)))
    delays = delays_of_following(source := Timetable(clock, times), clock, times)
    assert (source.polls + len(times)) / clock.now <= 1
    assert mean(delays) <= delay_allowed


def test_a_network_that_closes_a_ledger_each_second_is_kept_up_with(clock):
    times = list(range(1, 300))
    assert max(delays_of_following(source := Timetable(clock, times), clock, times)[10:]) <= 1.5
    assert source.polls / clock.now <= 2


def test_a_halted_network_is_asked_once_a_second(clock):
    delays = delays_of_following(source := Timetable(clock, times := [5, 10, 15, 600]), clock, times)
    assert (source.polls <= 600, delays[-1] <= 1.1) == (True, True)


@pytest.fixture
def node():
    with RpcServer({100: stand_in(100)}) as server:
        yield server


def opened(url):
    (source,) = open_sources([url], PUBNET, SourceOptions(rpc_rate_limit=1e9))
    return source


TIMES = list(range(3, 100, 5))


@pytest.mark.parametrize(("is_behind", "rate"), [(False, 1), (True, 1.25)])
def test_a_node_is_asked_on_the_rhythm(clock, node, is_behind, rate):
    node.is_behind = is_behind
    node.before_answer = lambda: node.ledgers.update({100 + bisect(TIMES, clock.now): b""})
    assert mean(delays_of_following(opened(node.url), clock, TIMES)[8:]) <= FIXED_POLL_DELAY
    assert (len(node.requests) + len(TIMES)) / clock.now <= rate


def test_a_node_that_is_behind_and_stands_still_is_an_outage_until_it_moves(clock, node):
    node.is_behind, source = True, opened(node.url)
    with pytest.raises(SourceUnavailableError, match=r"latency .* too high"):
        delays_of_following(source, clock, [600])
    assert 30 <= clock.now <= 32
    node.ledgers[101] = stand_in(101)
    assert source.latest() == 101


def test_a_gap_that_the_node_has_let_go_is_asked_about_seldom(clock, node):
    source = opened(node.url)
    for _ in range(100):
        assert not source.available(Span(50, 99))
        clock.wait(5)
    assert len(node.requests) == 3
    clock.wait(600)
    node.ledgers[99] = stand_in(99)
    assert source.available(Span(50, 99)).count == 1


def test_a_bucket_is_listed_on_the_rhythm(clock, monkeypatch):
    listings = []

    def keys_after(bucket, key, count):
        listings.append(key)
        return list(lake_objects([100 + bisect(TIMES, clock.now)], passphrase=None)), True

    monkeypatch.setattr(Bucket, "keys_after", keys_after)
    monkeypatch.setattr(Bucket, "get", lambda *_: None)
    assert mean(delays_of_following(opened("s3://lake"), clock, TIMES)[8:]) <= FIXED_POLL_DELAY
    assert (len(listings) + len(TIMES)) / clock.now <= 1
