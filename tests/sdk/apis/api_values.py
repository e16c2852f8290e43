"""The smallest and the fullest value of a schema."""

import json
import math
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from api_document import Document, Node
from rstr.xeger import Xeger

# Each of these characters means something in a URL, a form or JSON.
AWKWARD = ' é&=+/?#%41,;"\\𝄞'
# This is the first whole number that a double cannot hold.
LARGE = 2**53 + 1
MAX_DEPTH = 16
FORMATS = {
    "byte": "+/8=",
    "date": "2024-02-29",
    "date-time": "2024-02-29T23:59:58+01:00",
    "duration": "P3D",
    "email": "a+b@mail.example",
    "hostname": "host.example",
    "idn-email": "a+b@mail.example",
    "idn-hostname": "host.example",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "iri": "https://host.example/a",
    "iri-reference": "/a",
    "json-pointer": "/a/0",
    "regex": "a+",
    "relative-json-pointer": "1/a",
    "time": "23:59:58+01:00",
    "uri": "https://host.example/a?b=c&d=%20#e",
    "uri-reference": "/a?b=c",
    "uri-template": "/a/{b}",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


class NoValue(Exception):
    """A schema has no value: it requires one of itself, or of two types at once."""


class File(str):
    """The path of a file to upload."""

    def content(self) -> bytes:
        return self.encode() + b"\r\n--\r\n" + bytes(range(256))


@dataclass(frozen=True)
class Wish:
    is_full: bool
    # Whether to clear what can be: null where it is allowed, and the least of each union.
    clears: bool = False
    # What a string ends with, if nothing restricts it.
    suffix: str = AWKWARD
    # Outside JSON, an empty list or object cannot be told from one that is left out.
    is_json: bool = True
    has_files: bool = False
    # The references that lead here. A type that comes again gets its smallest value.
    trail: tuple[str, ...] = ()
    depth: int = 0


def first(parts: list[Node], keyword: str, otherwise: Any = None) -> Any:
    return next((part[keyword] for part in parts if keyword in part), otherwise)


def fields_of(parts: list[Node]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            fields.setdefault(name, []).append(schema)
    return fields


def type_of(parts: list[Node]) -> str:
    stated = first(parts, "type")
    if isinstance(stated, list):
        return str(min(stated, key=lambda kind: kind == "null"))
    is_object = fields_of(parts) or first(parts, "additionalProperties")
    implied = "object" if is_object else "array" if first(parts, "items") else "string"
    return str(stated or implied)


def takes_null(parts: list[Node]) -> bool:
    typed = [part for part in parts if "type" in part]
    is_listed = all(None in part.get("enum", [None]) for part in parts)
    is_union = first(parts, "oneOf") or first(parts, "anyOf")
    is_typed = all(part.get("nullable") or "null" in part["type"] for part in typed)
    return bool(typed and is_typed and is_listed and not is_union)


class Values:
    """No two free strings or numbers are alike, so one that lands in another's place is seen."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.serial = count(1)
        self.patterns = Xeger(random.Random(7))
        self.cleared = 0
        self.files: list[File] = []

    def of(self, schemas: list[Any], wish: Wish) -> Any:
        if wish.depth > 2 * MAX_DEPTH:
            raise NoValue
        seen: list[str] = []
        return self.chosen(self.document.parts(schemas, seen), seen, wish)

    def chosen(self, parts: list[Node], seen: list[str], wish: Wish) -> Any:
        """Takes the branch of each union that gives the smallest or the largest valid value."""
        if wish.depth > MAX_DEPTH or any(one in wish.trail for one in seen):
            wish = replace(wish, is_full=False)
        if wish.clears and wish.is_json and wish.depth and takes_null(parts):
            self.cleared += 1
            return None
        for union in parts:
            for keyword in ("oneOf", "anyOf"):
                if keyword in union:
                    self.cleared += wish.clears
                    rest = {key: union[key] for key in union if key != keyword}
                    others = [rest if part is union else part for part in parts]
                    values = sorted(
                        self.branches(union, keyword, others, seen, wish),
                        key=lambda value: len(json.dumps(value)),
                        reverse=wish.is_full and not wish.clears,
                    )
                    valid = (one for one in values if self.document.fits(one, union))
                    return next(valid, values[0])
        inner = replace(wish, trail=(*wish.trail, *seen), depth=wish.depth + 1)
        return self.plain(parts, inner)

    def branches(
        self, union: Node, keyword: str, others: list[Node], seen: list[str], wish: Wish
    ) -> Iterator[Any]:
        branches = union[keyword]
        fresh = [one for one in branches if one.get("$ref") not in wish.trail]
        for branch in fresh or branches:
            further = list(seen)
            parts = self.document.parts([branch], further) + others
            if "discriminator" in union and "$ref" in branch:
                parts.insert(0, tag(union["discriminator"], branch["$ref"]))
            yield self.chosen(parts, further, wish)
            # The fields that one branch of a `oneOf` requires may be barred with another.
            rivals = {name for one in branches for name in one.get("required", [])}
            rivals -= set(branch.get("required", []))
            if keyword == "oneOf" and wish.is_full and rivals:
                without = {"properties": {name: {"readOnly": True} for name in rivals}}
                yield self.chosen([without, *parts], further, wish)

    def plain(self, parts: list[Node], wish: Wish) -> Any:
        kind = type_of(parts)
        if kind == "string" and any(part.get("type") == "integer" for part in parts):
            raise NoValue
        if any("const" in part for part in parts):
            return first(parts, "const")
        listed = [one for one in first(parts, "enum", []) if one is not None]
        if listed and (kind != "array" or isinstance(listed[0], list)):
            return listed[-1 if wish.is_full else 0]
        if kind == "object":
            return self.mapping(parts, wish)
        if kind == "array":
            return self.items(parts, wish)
        if kind in ("integer", "number"):
            return self.number(parts, kind, wish)
        if kind == "boolean":
            return wish.is_full and next(self.serial) % 2 == 0
        return None if kind == "null" else self.text(parts, wish)

    def mapping(self, parts: list[Node], wish: Wish) -> Node:
        fields = {
            name: schemas
            for name, schemas in fields_of(parts).items()
            if not first(self.document.parts(schemas, []), "readOnly")
        }
        lists = (part.get("required") for part in parts)
        required = [name for one in lists if isinstance(one, list) for name in one]
        names = [name for name in fields if wish.is_full or name in required]
        names += [name for name in required if name not in fields_of(parts)]
        others = first(parts, "additionalProperties", not fields_of(parts))
        spare = [name for name in fields if name not in names]
        spare += [f"key{index}" for index in range(9) if others is not False]
        if wish.is_full and others is not False:
            names.append(spare.pop())
        least = first(parts, "minProperties", 0 if wish.is_json else 1)
        names += spare[: max(least - len(names), 0)]
        names.sort(key=lambda name: name not in required)
        value = {}
        for name in names[: first(parts, "maxProperties")]:
            with suppress(*[NoValue] * (name not in required)):
                value[name] = self.of(fields.get(name, [others]), wish)
        return value

    def items(self, parts: list[Node], wish: Wish) -> list[Any]:
        schemas = [part["items"] for part in parts if "items" in part]
        least = max(first(parts, "minItems", 0), 0 if wish.is_json else 1)
        most = first(parts, "maxItems", math.inf)
        length = min(max(least, 2 * wish.is_full), most)
        # Only one item is full, or a value would double at each level.
        wishes = [wish, *[replace(wish, is_full=False)] * length][:length]
        items = [self.of(schemas, one) for one in wishes]
        if first(parts, "uniqueItems"):
            return [one for index, one in enumerate(items) if one not in items[:index]]
        return items

    def number(self, parts: list[Node], kind: str, wish: Wish) -> Any:
        step = first(parts, "multipleOf", 1)
        choices = [next(self.serial) * step]
        if wish.is_full and kind == "number":
            choices.insert(0, choices[0] + 0.25)
        elif wish.is_full and first(parts, "format") == "int64":
            choices.insert(0, LARGE)
        for keyword in ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum"):
            bound = first(parts, keyword)
            if type(bound) in (int, float):
                near = int(bound // step)
                choices += [(near + by) * step for by in (0, 1, -1)]
        schema = {"allOf": parts}
        valid = (one for one in choices if self.document.fits(one, schema))
        return next(valid, choices[0])

    def text(self, parts: list[Node], wish: Wish) -> str:
        form = first(parts, "format")
        if wish.has_files and (form == "binary" or first(parts, "contentMediaType")):
            return self.file()
        least, most = first(parts, "minLength", 0), first(parts, "maxLength", 9999)
        pattern = first(parts, "pattern", "")
        if form in FORMATS and re.search(pattern, FORMATS[form]):
            return FORMATS[form]
        if pattern:
            for _ in range(1000):
                text = self.patterns.xeger(pattern)
                is_usable = text.isprintable() and text.strip(". ")
                if (
                    is_usable
                    and least <= len(text) <= most
                    and re.search(pattern, text)
                ):
                    return text
            raise ValueError(f"no text was found for {pattern}")
        free = f"v{next(self.serial)}{wish.suffix * wish.is_full}"
        return free.ljust(least, "x")[:most]

    def file(self) -> File:
        self.files.append(File(f"upload-{next(self.serial)}.bin"))
        return self.files[-1]


def tag(discriminator: Node, reference: str) -> Node:
    """Makes the schema which says that a value is of the type at `reference`."""
    name = reference.rsplit("/", 1)[-1]
    mapping = discriminator.get("mapping", {})
    value = next((key for key in mapping if mapping[key] in (reference, name)), name)
    field = discriminator["propertyName"]
    return {"properties": {field: {"const": value}}, "required": [field]}
