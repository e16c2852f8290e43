"""Calls of an operation, with their arguments named by the rules of docs/apis.md."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from api_document import FORM, JSON, JSON_PATCH, MULTIPART, Document, Node, Operation
from api_values import AWKWARD, MAX_DEPTH, Values, Wish, fields_of, type_of

PLACES = ["path", "query", "header", "cookie"]
OWN_HEADERS = ("accept", "authorization", "content-type")
MERGE_PATCH = "application/merge-patch+json"


@dataclass
class Call:
    operation: Operation
    size: str
    # Each parameter that is sent, with its value.
    parameters: list[tuple[Node, Any]] = field(default_factory=list)
    # The key of `content` that the body is of, if there is a body.
    media_type: str | None = None
    body: Any = None
    arguments: Node = field(default_factory=dict)

    @property
    def media(self) -> Node:
        assert self.operation.body
        return dict(self.operation.body["content"][self.media_type])


def style_of(holder: Node) -> tuple[str, bool]:
    usual = "simple" if holder.get("in") in ("path", "header") else "form"
    style = holder.get("style", usual)
    return style, holder.get("explode", style == "form")


def schema_of(parameter: Node) -> Any:
    holder = next(iter(parameter.get("content", {}).values()), parameter)
    return holder.get("schema", {})


def is_json(media_type: str) -> bool:
    # A patch in YAML is given as an object too, and JSON is YAML.
    return "json" in media_type or "patch+" in media_type or media_type == "*/*"


def is_text(media_type: str) -> bool:
    return bool(re.search("^text/|xml|yaml", media_type))


def suffix_for(holders: list[Node]) -> str:
    """Leaves out the characters that these styles have no way to write inside a value."""
    barred = {"spaceDelimited": " ", "pipeDelimited": "|"}
    gone = "".join(barred.get(style_of(holder)[0], "") for holder in holders)
    if any(holder.get("in") == "header" for holder in holders):
        gone += "é𝄞,="
    if any(holder.get("in") == "cookie" for holder in holders):
        gone += 'é𝄞 ,;"\\%'
    return "".join(char for char in AWKWARD if char not in gone)


def calls_of(values: Values, operation: Operation) -> list[Call]:
    """Makes the smallest and the fullest call, one for each other kind of patch, and one
    that clears what it can if the body has a null or a union."""
    kinds = sorted((operation.body or {}).get("content", {}), key=rank)
    patches = [kind for kind in kinds if "patch+" in kind and JSON not in kinds]
    best = kinds[0] if kinds else None
    wanted = [("smallest", best), ("fullest", best)]
    wanted += [("other patch", kind) for kind in patches[1:]]
    calls = [make(values, operation, *one, len(patches) > 1) for one in wanted]
    values.cleared = 0
    clearing = make(values, operation, "clearing", best, len(patches) > 1)
    return [*calls, clearing] if values.cleared else calls


def rank(media_type: str) -> int:
    order = [JSON, MERGE_PATCH, "json", FORM, MULTIPART, "*/*", "text/plain", ""]
    return next(index for index, end in enumerate(order) if media_type.endswith(end))


def make(
    values: Values, operation: Operation, size: str, kind: str | None, is_patch: bool
) -> Call:
    call, is_full = Call(operation, size), size == "fullest"
    # These are all the tool's parameters, since one that is left out still takes its name.
    inputs: list[tuple[str, str]] = []
    given: dict[tuple[str, str], Any] = {}
    for one in sorted(operation.parameters, key=lambda one: PLACES.index(one["in"])):
        if one["in"] == "header" and one["name"].lower() in OWN_HEADERS:
            continue
        inputs.append((one["in"], one["name"]))
        if is_full or one.get("required") or one["in"] == "path":
            wish = Wish(is_full, suffix=suffix_for([one]), is_json="content" in one)
            if one["in"] == "header" and not wish.is_json:
                # No style says how a header holds a list or an object inside another.
                wish = replace(wish, depth=MAX_DEPTH)
            given[inputs[-1]] = values.of([schema_of(one)], wish)
            call.parameters.append((one, given[inputs[-1]]))

    if operation.body and kind:
        media = operation.body["content"][kind]
        is_required = operation.body.get("required", False)
        fields = None if is_patch else spread(values.document, kind, media)
        if is_required or size != "smallest":
            call.media_type, call.body = kind, body_of(values, kind, media, size)
        if fields is None:
            inputs.append(("body", "body"))
            if call.media_type:
                given["body", "body"] = call.body
        else:
            inputs += [("body", name) for name in {**fields, **(call.body or {})}]
            given |= {("body", name): one for name, one in (call.body or {}).items()}
            if not call.body and (not is_required or operation.method == "get"):
                call.media_type = None
        if is_patch and size == "other patch":
            inputs.append(("body", "content_type"))
            given["body", "content_type"] = kind
    names = shown_names(inputs)
    call.arguments = {names[key]: value for key, value in given.items()}
    return call


def body_of(values: Values, kind: str, media: Node, size: str) -> Any:
    wish = Wish(size != "smallest", clears=size == "clearing")
    schema = media.get("schema", {})
    parts = values.document.parts([schema], [])
    if kind == JSON_PATCH and type_of(parts) != "array":
        return [{"op": "add", "path": "/a~1b", "value": [None, AWKWARD]}]
    if is_json(kind):
        return values.of([schema], wish)
    if kind in (FORM, MULTIPART):
        encodings = list(media.get("encoding", {}).values())
        suffix = suffix_for(encodings)
        if kind == MULTIPART and any(
            style_of(one) == ("form", False) for one in encodings
        ):
            suffix = suffix.replace(",", "")
        wish = replace(wish, suffix=suffix, is_json=False, has_files=kind == MULTIPART)
        return values.of([schema, {"type": "object"}], wish)
    return f"one{AWKWARD}\r\ntwo\n" if is_text(kind) else values.file()


def spread(document: Document, kind: str, media: Node) -> Node | None:
    """Returns the body's properties if each is a parameter, and nothing if it is `body`."""
    if not is_json(kind) and kind not in (FORM, MULTIPART):
        return None
    parts = document.parts([media.get("schema", {})], [])
    unions = (part.get("oneOf", []) + part.get("anyOf", []) for part in parts)
    branches = [branch for union in unions for branch in union]
    if len(branches) == 1:
        parts += document.parts([branches.pop()], [])
    fields = fields_of(parts)
    for branch in branches:
        named = {*branch.get("properties", {}), *branch.get("required", [])}
        if "$ref" in branch or not named <= set(fields):
            return None
    is_closed = any(part.get("additionalProperties") is False for part in parts)
    return fields if type_of(parts) == "object" and (fields or is_closed) else None


def shown_names(inputs: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    names: dict[tuple[str, str], str] = {}
    words = {
        name: "_".join(re.findall(r"[\w.-]+", name, re.ASCII)) for _, name in inputs
    }
    legal = {name: one[: 64 if one == name else 60] for name, one in words.items()}
    for place, name in inputs:
        if legal[name] == name and name not in names.values():
            names[place, name] = name
    for place, name in inputs:
        is_taken = legal[name] in names.values()
        names.setdefault((place, name), f"{place}_" * is_taken + legal[name])
    return names
