"""The XDR definitions that stellar-sdk carries in its docstrings, parsed into types.

They are read from the SDK's files, which is several times quicker than importing it.
"""

import functools
import importlib.util
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple, TypeAlias

WORD = 4
UNBOUNDED = 2**32 - 1


class Fixed(NamedTuple):
    """Bytes that may hold anything: a number, a hash, or nothing at all."""

    size: int


class Opaque(NamedTuple):
    """Bytes or a string, with a length before and padding after."""

    limit: int


class Named(NamedTuple):
    name: str


class Array(NamedTuple):
    item: "Type"
    limit: int


class Option(NamedTuple):
    item: "Type"


class Field(NamedTuple):
    name: str
    type: "Type"


class Struct(NamedTuple):
    fields: tuple[Field, ...]


class Arm(NamedTuple):
    case: str
    field: Field


class Union(NamedTuple):
    """A choice made by one word. An enum or a bool is a union whose arms are all void."""

    arms: tuple[Arm, ...]


Type: TypeAlias = Fixed | Opaque | Named | Array | Option | Struct | Union

VOID = Field("", Fixed(0))
_PRIMITIVES: dict[str, Type] = {
    "int": Fixed(4),
    "hyper": Fixed(8),
    "bool": Union((Arm("0", VOID), Arm("1", VOID))),
}
# Anonymous members have classes too, but their definitions bear no name and are read where they are used.
_DEFINITION = re.compile(r'XDR Source Code::\s+((?:(?:struct|union|enum) (?!switch\b)\w|typedef ).*?)"""', re.S)
_NAME = re.compile(r"typedef .*?(\w+)\s*(?:[<\[]\w*[>\]])?;|\w+ (\w+)", re.S)
_CONSTANT = re.compile(r"(\w+)\s*=\s*(-?\w+)")
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_TOKEN = re.compile(r"-?\w+|\S")


class Schema:
    """Types by name, each parsed when it is first asked for, and the values of constants and enum members."""

    def __init__(self, definitions: list[str], constants: str = "") -> None:
        self._sources = {_name_of(source): source for source in (_COMMENT.sub("", text) for text in definitions)}
        enums = [source for source in self._sources.values() if source.startswith("enum")]
        self._constants = dict(_CONSTANT.findall("\n".join([constants, *enums])))
        self.text = "\n".join([constants, *sorted(definitions)])
        self._types: dict[str, Type] = {}

    def __getitem__(self, name: str) -> Type:
        if name not in self._types:
            self._types[name] = _Parser(self._sources[name], self).definition()
        return self._types[name]

    def value(self, text: str) -> int:
        return self.value(self._constants[text]) if text in self._constants else int(text, 0)


@functools.cache
def stellar_schema() -> Schema:
    spec = importlib.util.find_spec("stellar_sdk")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("stellar-sdk is not installed", name="stellar_sdk")
    texts = {path.stem: path.read_text("utf-8") for path in Path(spec.origin).with_name("xdr").glob("*.py")}
    definitions = [found[1] for text in texts.values() if (found := _DEFINITION.search(text))]
    return Schema(definitions, "\n".join(re.findall(r"const .*;", texts["constants"])))


def _name_of(source: str) -> str:
    return "".join(_NAME.findall(source[: source.index(";")] + ";")[0])


class _Parser:
    """The part of the XDR language (RFC 4506) that Stellar uses."""

    def __init__(self, source: str, schema: Schema) -> None:
        self._tokens: deque[str] = deque(_TOKEN.findall(source))
        self._next = self._tokens.popleft
        self._schema = schema

    def definition(self) -> Type:
        return self._field().type if self._accept("typedef") else self._type()

    def _accept(self, token: str) -> bool:
        found = self._tokens[0] == token
        if found:
            self._next()
        return found

    def _until(self, closer: str) -> list[str]:
        return list(iter(self._next, closer))

    def _type(self) -> Type:
        self._accept("unsigned")
        word = self._next()
        if word not in ("struct", "union", "enum"):
            return _PRIMITIVES.get(word, Named(word))
        self._until("{")
        return self._struct() if word == "struct" else self._union() if word == "union" else self._enum()

    def _struct(self) -> Struct:
        fields = []
        while not self._accept("}"):
            fields.append(self._field())
        return Struct(tuple(fields))

    def _union(self) -> Union:
        arms: list[Arm] = []
        while not self._accept("}"):
            cases = []
            while self._accept("case"):
                cases += self._until(":")
            field = self._field()
            arms += [Arm(case, field) for case in cases]
        return Union(tuple(arms))

    def _enum(self) -> Union:
        return Union(tuple(Arm(member, VOID) for member in self._until("}")[::4]))

    def _field(self) -> Field:
        item = self._type()
        if self._accept("*"):
            item = Option(item)
        match self._until(";"):
            case []:
                return VOID
            case [name]:
                return Field(name, item)
            case [name, "[", size, "]"]:
                return Field(name, _repeated(item, self._schema.value(size)))
            case [name, "<", *size, ">"]:
                limit = self._schema.value(size[0]) if size else UNBOUNDED
                return Field(name, Opaque(limit) if item in (Named("opaque"), Named("string")) else Array(item, limit))
            case tokens:
                raise SyntaxError(f"unknown XDR declaration: {' '.join(tokens)}")


def _repeated(item: Type, count: int) -> Type:
    return Fixed(count) if item == Named("opaque") else Struct((Field("", item),) * count)
