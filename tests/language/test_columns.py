"""Declarations are checked on `Step.columns`, and statements are made of `Step.values`: the two must agree."""

from sidx.registry import Registry
from tests.language import every_pattern


def places(values):
    return [(column, value.lists, value.may_be_missing) for column, value in values.items()]


def test_the_columns_of_a_step_are_those_that_its_sql_reads():
    protocols = [every_pattern.protocol, *Registry.load().protocols.values()]
    steps = [step for protocol in protocols for parser in protocol.parsers for step in parser.steps]
    assert len(steps) > 100
    for step in steps:
        assert places(step.columns) == places(step.values()), step.label
