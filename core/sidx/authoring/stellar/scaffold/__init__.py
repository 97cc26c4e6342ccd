"""A plugin from a contract's spec, from its events in the lake, or from a starter."""
