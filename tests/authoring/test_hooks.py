"""A hook that would never be called is an error that names it."""

from types import SimpleNamespace

import pytest

from sidx import hookimpl
from sidx.errors import PluginError
from sidx.registry import PluginManager, Registry
from tests.support.bazaar import bazaar


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (
            {"register_protocol": hookimpl(lambda: [bazaar])},
            "no hook named register_protocol; did you mean register_protocols",
        ),
        ({"on_commit": hookimpl(specname="commit")(lambda: None)}, "no hook named commit"),
        ({"register_protocols": lambda: [bazaar]}, "register_protocols would never be called"),
        ({"protocol": bazaar}, "implements no hook"),
    ],
)
def test_a_plugin_is_refused(functions, message):
    with pytest.raises(PluginError, match=message):
        PluginManager().register(SimpleNamespace(**functions))


def test_nothing_is_kept_of_a_plugin_with_one_bad_hook():
    manager = PluginManager()
    plugin = SimpleNamespace(after_commit=hookimpl(lambda: None), register_protocols=hookimpl(lambda extra: []))
    with pytest.raises(Exception, match="extra"):
        manager.register(plugin)
    assert manager.hook.after_commit.get_hookimpls() == []


def test_a_protocol_outside_a_list_is_named():
    manager = PluginManager()
    manager.register(SimpleNamespace(register_protocols=hookimpl(lambda: bazaar)), "lone")
    assert Registry.load(manager=manager).broken == {
        "lone": "expected register_protocols to return a list, found Protocol"
    }
