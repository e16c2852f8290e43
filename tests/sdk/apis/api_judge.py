"""Has openapi-core judge a request.

What it cannot decode is decided by rule, before it is asked. Such a part is validated
against its schema as the test has decoded it, and is counted under its reason.
"""

import json
import re
from collections import Counter
from typing import Any
from urllib.parse import unquote, unquote_plus

import api_wire
from api_calls import Call, schema_of, style_of
from api_document import FORM, JSON_PATCH, MULTIPART, Document, Node
from api_values import File, fields_of, first
from api_wire import BASE, Request
from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

HOST = "http://127.0.0.1"
PATCH = {"type": "array", "items": {"type": "object", "required": ["op", "path"]}}
JSON_TYPES = [
    JSON_PATCH,
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
    "application/apply-patch+yaml",
    "*/*",
]


def is_nested(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list) and any(
        isinstance(one, dict | list) for one in inner
    )


def beyond_styles(
    document: Document, holder: Node, schemas: list[Any], value: Any
) -> str:
    """Says why openapi-core cannot decode a value in the style of `holder`, if so."""
    style, _ = style_of(holder)
    parts = document.parts(schemas, [])
    is_object = first(parts, "type") == "object"
    if style == "deepObject" and (is_nested(value) or not is_object):
        return "deepObject of anything but a flat object"
    if style != "deepObject" and is_nested(value) and "content" not in holder:
        return "a list or an object inside another, in a flat style"
    return ""


class Judge:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.exceptions: Counter[str] = Counter()
        self.combines = re.search('"(oneOf|allOf)"', json.dumps(document.root))

    def check(self, call: Call, request: Request) -> None:
        assert request.method == call.operation.method.upper(), request.method
        values = api_wire.parameters_of(request, call)
        body = api_wire.body_of(request, call)
        sent = [value for _, value in call.parameters]
        assert_same(values, sent)
        assert_same(body, call.body if call.media_type else None)

        parameters: list[Node] = []
        operation: Node = {"parameters": parameters}
        for (parameter, _), value in zip(call.parameters, values):
            schema = schema_of(parameter)
            parts = self.document.parts([schema], [])
            if first(parts, "readOnly"):
                # The keyword means something only for a property.
                own = {key: one for key, one in parts[-1].items() if key != "readOnly"}
                self.validate("parameter: of a type that is readOnly", value, own)
            elif reason := beyond_styles(self.document, parameter, [schema], value):
                self.validate(f"parameter: {reason}", value, schema)
            else:
                parameters.append(parameter)
        if call.media_type and not self.judge_body(call, body):
            operation["requestBody"] = as_sent(call)
        assert call.media_type or not (call.operation.body or {}).get("required")
        self.ask_openapi_core(call, request, operation)

    def judge_body(self, call: Call, body: Any) -> bool:
        """Judges a body that openapi-core cannot, and tells whether it was such a one."""
        schema = call.media.get("schema", {})
        if isinstance(body, File):
            self.exceptions["body: a file, whose bytes are compared"] += 1
        elif call.media_type == JSON_PATCH and not self.document.fits([], schema):
            self.validate("body: a JSON Patch, by a schema of an object", body, PATCH)
        elif self.combines and not self.document.fits(body, schema):
            self.exceptions[
                "body: a oneOf or allOf that is valid only when read loosely"
            ] += 1
            assert self.document.fits_loosely(body, schema), "the body is not valid"
        elif reason := self.beyond_forms(call):
            self.validate(f"body: {reason}", body, schema)
        else:
            return False
        return True

    def beyond_forms(self, call: Call) -> str:
        if call.media_type not in (FORM, MULTIPART):
            return ""
        fields = fields_of(self.document.parts([call.media.get("schema")], []))
        for name, value in call.body.items():
            encoding = call.media.get("encoding", {}).get(name, {})
            if call.media_type == MULTIPART and (
                encoding or not isinstance(value, str)
            ):
                return "multipart with a field that is not plain text or a file"
            schemas = fields.get(name, [])
            if reason := beyond_styles(self.document, encoding, schemas, value):
                return reason
        return ""

    def validate(self, reason: str, value: Any, schema: Any) -> None:
        self.exceptions[reason] += 1
        self.document.validator.evolve(schema=schema).validate(value)

    def ask_openapi_core(self, call: Call, request: Request, operation: Node) -> None:
        path, root = call.operation.path, self.document.root
        # With one path it need not search a thousand.
        spec: Node = {
            key: root[key] for key in ("components", "definitions") if key in root
        }
        spec["openapi"] = root.get("openapi", "3.0.3")
        spec["paths"] = {path: {call.operation.method: operation}}
        spec["servers"] = [{"url": HOST + BASE}]
        asked = MockRequest(
            HOST,
            request.method,
            BASE + path,
            view_args=path_values(call, request),
            headers=dict(request.headers.items()),
            cookies={name: unquote(text) for name, text in request.cookies},
            data=request.body,
            content_type=request.headers.get("content-type", ""),
        )
        query = [(name, unquote_plus(text)) for name, text in request.query]
        asked.parameters.query = ImmutableMultiDict(query)
        kind = V31RequestValidator if self.document.is_31 else V30RequestValidator
        validator = kind(
            SchemaPath.from_dict(spec),
            # Its `time` is that of an old draft, with no offset.
            extra_format_validators={"time": lambda _: True},
            extra_media_type_deserializers={one: json.loads for one in JSON_TYPES},
        )
        for error in validator.iter_errors(asked):
            raise AssertionError(
                f"openapi-core: {str(error.__cause__ or error)[-250:]}"
            )


def as_sent(call: Call) -> Node:
    """Leaves out how absent fields are encoded, since openapi-core fails even on those."""
    encodings = call.media.get("encoding", {})
    used = {name: one for name, one in encodings.items() if name in call.body}
    content = {call.media_type: call.media | {"encoding": used}}
    return {**(call.operation.body or {}), "content": content}


def path_values(call: Call, request: Request) -> dict[str, str]:
    """Gives openapi-core the path's values under the keys at which it looks for them."""
    segments = request.segments(call.operation.path)
    values = {}
    for one, value in call.parameters:
        if one["in"] == "path":
            style, is_exploded = style_of(one)
            lead = {"label": ".", "matrix": ";"}.get(style, "")
            key = lead + one["name"] + "*" * bool(lead and is_exploded)
            # It splits a list but decodes no item, so an encoded comma has to stay so.
            decode = str if isinstance(value, dict | list) else unquote
            values[key] = decode(segments[one["name"]])
    return values


def assert_same(arrived: Any, sent: Any) -> None:
    # As JSON, `true` is not 1.
    texts = [json.dumps(one, sort_keys=True) for one in (arrived, sent)]
    assert texts[0] == texts[1], f"{texts[0]} arrived for {texts[1]}"
