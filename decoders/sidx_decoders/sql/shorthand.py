"""Finds the expansions of known functions in a tree, so that a printed statement can call them by name."""

from collections.abc import Callable, Mapping

from sidx_decoders.sql.expr import Call, Expr, Function, Lambda, Literal, call, lift, name, rewriter


class Shorthand:
    """Rewrites trees. Each function may be written with those that come after it."""

    def __init__(self, functions: Mapping[str, Function], constant: Callable[[Literal], Expr | None]) -> None:
        """`constant` gives a clearer way to write a literal, if there is one."""
        self.functions, self._constant = functions, constant
        self.applied = rewriter(self._shortened)

    def definition(self, function: str) -> Function:
        names = list(self.functions)
        later = {other: self.functions[other] for other in names[names.index(function) + 1 :]}
        own = self.functions[function]
        return Function(own.names, Shorthand(later, self._constant).applied(own.body))

    def _shortened(self, node: Expr) -> Expr | None:
        if isinstance(node, Literal):
            return self._constant(node)
        if isinstance(node, Function):
            return Function(node.names, self.applied(node.body))
        for label, function in self.functions.items():
            if arguments := _arguments(function, node):
                return call(label, *map(self.applied, arguments))
        return None


def _arguments(function: Function, root: Expr) -> list[Expr] | None:
    """Those with which the function gives this tree."""
    holes = [name(each) for each in function.names]
    bound: dict[Expr, Expr] = {}

    def fits(wanted: Expr, node: Expr | None) -> bool:
        if node is None:
            return False
        if wanted in holes:
            return bound.setdefault(wanted, node) is node and node.parameters <= root.parameters
        if bound.get(wanted) is node:
            return True
        if isinstance(wanted, Lambda) and isinstance(node, Lambda) and len(wanted.declared) == len(node.declared):
            bound.update(zip(wanted.declared, node.declared, strict=True))
            return fits(wanted.body, node.body)
        if not isinstance(wanted, Call):
            return wanted is node
        base, addend = _as_sum(wanted)
        if base in holes and addend:
            return fits(base, _less(node, addend))
        is_alike = isinstance(node, Call) and node.function == wanted.function
        if is_alike and len(node.children) == len(wanted.children) and all(map(fits, wanted.children, node.children)):
            bound[wanted] = node
        return bound.get(wanted) is node

    return [bound[hole] for hole in holes] if fits(function.body, root) and bound.keys() >= set(holes) else None


def _as_sum(node: Expr) -> tuple[Expr, int]:
    """As something plus a constant. The builders of offsets fold such constants together."""
    match node:
        case Literal(value=int() as number):
            return lift(0), number
        case Call(function="plus", children=(base, Literal(value=int() as number))):
            return base, number
    return node, 0


def _less(node: Expr, amount: int) -> Expr | None:
    base, addend = _as_sum(node)
    if addend < amount:
        return None
    return lift(addend - amount) if base is lift(0) else base + (addend - amount)
