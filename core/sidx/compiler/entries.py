"""The statement that fills the table under a `Latest` view of storage.

Every change of an entry whose key fits leaves a row there. If the value is gone or does not fit, the row is a
tombstone, which ends the entry's earlier rows. Its outcome tells a value that could not be read from one that is gone.
"""

from dataclasses import replace

from sidx.compiler.decoding import Decoder, raw_name
from sidx.compiler.inputs import POSSIBLE, Scope
from sidx.compiler.plan import ENTRY, EXPIRES, EntryTarget, Group, Plan, Target
from sidx.compiler.reading import OUTCOME, Misfit, Outcome, sized, step_fits
from sidx.language.steps import BODY, Input, Step
from sidx_decoders.patterns import Column, Cursor, choose_values
from sidx_decoders.sql.expr import NULL, TRUE, Expr, all_of, any_of, choose, when
from sidx_decoders.sql.query import Raw, Select, passed_on


def decoder_of(plan: Plan, target: Target, has_array_indexes: bool = False) -> Decoder:
    """Without `has_array_indexes`, its statements run on every supported ClickHouse."""
    return (_EntryDecoder if isinstance(target, EntryTarget) else Decoder)(plan, target, has_array_indexes)


class _EntryScope(Scope):
    """Its inputs also say which entry they are of."""

    def _columns(self, kind: Input, keeps_topics: bool) -> dict[str, Expr]:
        entries = self.plan.entries
        identity = f"toFixedString(sipHash128({', '.join(entries.key)}), 32)"
        if expiry := entries.expiry:
            identity = f"if({expiry.applies}, {expiry.subject}, {identity})"
        own = {ENTRY: Raw(identity), EXPIRES: Raw(f"toUInt8({expiry.applies if expiry else 0})")}
        return super()._columns(kind, keeps_topics) | own


class _EntryDecoder(Decoder):
    target: EntryTarget

    def _branch(self, scope: Scope, group: Group) -> Select:
        return super()._branch(_EntryScope(scope.plan, scope.context, scope.lake, scope.lists), group)

    def _parsed(self, group: Group) -> Select:
        rows, has_keys = super()._parsed(replace(group, is_small=False)), [step.has_topics for step in group.anchors]
        # From the entry's key alone, so that a tombstone has them too.
        keys = choose_values(has_keys, [step.topic_values for step in group.anchors])
        columns = {**rows.columns, **passed_on(ENTRY, EXPIRES)}
        columns |= {raw_name(column): keys[column].expr for column in self.target.keyed_by_entry}
        columns["_outcome"] = when(rows.where, columns["_outcome"], self._unfit(group))
        return sized(replace(rows, columns=columns, where=any_of(*has_keys), rendered={}), group)

    def _unfit(self, group: Group) -> Expr:
        """The outcome of an entry that has the key of a parser, and fits none."""
        is_meant = any_of(*map(self._is_meant_for, group.anchors))
        is_anothers = any_of(*(step_fits(self.plan, step) for step in self.target.neighbours))
        cases = [
            (BODY.eq(""), Outcome.NO_ROW.value),
            (POSSIBLE.eq(0), Misfit.UNKNOWN_WASM.value),
            (all_of(is_meant, ~is_anothers), Misfit.WRONG_SHAPE.value),
        ]
        return choose(cases, Outcome.NO_ROW.value)

    def _is_meant_for(self, step: Step) -> Expr:
        """Another role may use the key for something else, and an instance need not hold the step's settings."""
        roles = sum(map(self.plan.role_mask, step.emitters.role_names))
        keys = self.plan.protocol.language.key_holder(step.data)
        has_settings = keys.match(Cursor(BODY)).fits if keys else TRUE
        return all_of(step.has_topics, POSSIBLE.shares_bits(roles), has_settings)

    def _of_rows(self, column: Column, value: Expr) -> Expr:
        return when(OUTCOME.eq(Outcome.ROW.value), value, [] if column.depth else NULL)
