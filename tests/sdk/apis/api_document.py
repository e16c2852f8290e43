"""An OpenAPI document, read without toolrack. Version 2.0 is put in the terms of 3.0."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from openapi_schema_validator import OAS30WriteValidator, OAS31Validator

Node = dict[str, Any]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
JSON_PATCH = "application/json-patch+json"
METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited"}


@dataclass
class Operation:
    method: str
    path: str
    id: str
    parameters: list[Node]
    body: Node | None
    tool: str = ""

    def __str__(self) -> str:
        return f"{self.method.upper()} {self.path}"


class Document:
    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8")
        self.root: Node = json.loads(text)
        self.is_31 = self.root.get("openapi", "").startswith("3.1")
        if self.is_31:
            self.root = json.loads(text, object_hook=in_latest_draft)
        validator = OAS31Validator if self.is_31 else OAS30WriteValidator
        self.validator = validator(self.root)

    def target(self, reference: str) -> Any:
        node: Any = self.root
        for step in unquote(reference).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            node = node[int(step) if isinstance(node, list) else step]
        return node

    def resolved(self, node: Node) -> Node:
        return self.resolved(self.target(node["$ref"])) if "$ref" in node else node

    def parts(self, schemas: list[Any], seen: list[str]) -> list[Node]:
        """Lists all that a value of `schemas` has to fit, and adds their references to `seen`."""
        found: list[Node] = []
        for schema in schemas:
            if not isinstance(schema, dict):
                continue
            found.append(schema)
            if "$ref" in schema and schema["$ref"] not in seen:
                seen.append(schema["$ref"])
                found += self.parts([self.target(schema["$ref"])], seen)
            found += self.parts(schema.get("allOf", []), seen)
        return found

    def fits(self, value: Any, schema: Any) -> bool:
        return bool(self.validator.evolve(schema=schema).is_valid(value))

    def fits_loosely(self, value: Any, schema: Any) -> bool:
        """Lets the branches of a `oneOf` overlap, and an object have another's fields."""
        validator = type(self.validator)(self.loose_root)
        return bool(validator.evolve(schema=loosened(schema)).is_valid(value))

    @cached_property
    def loose_root(self) -> Any:
        return loosened(self.root)

    def operations(self) -> list[Operation]:
        found = []
        for path, written in self.root.get("paths", {}).items():
            item = self.resolved(written)
            found += [self.operation(path, item, m) for m in METHODS if m in item]
        name_tools(found)
        return found

    def operation(self, path: str, item: Node, method: str) -> Operation:
        own = item[method]
        listed = map(
            self.resolved, item.get("parameters", []) + own.get("parameters", [])
        )
        parameters = list({(one["in"], one["name"]): one for one in listed}.values())
        body = self.resolved(own["requestBody"]) if "requestBody" in own else None
        if "swagger" in self.root:
            consumed = own.get("consumes", self.root.get("consumes", [JSON]))
            body = swagger_body(parameters, consumed)
            parameters = [
                swagger_parameter(one)
                for one in parameters
                if one["in"] not in ("body", "formData")
            ]
        words = "_".join([method, *re.findall("[A-Za-z0-9-]+", path)])
        return Operation(method, path, own.get("operationId", words), parameters, body)


def in_latest_draft(node: Node) -> Node:
    """A document of 3.1 may have schemas of draft 4, which the validators do not expect."""
    for bound in ("Minimum", "Maximum"):
        if node.get(f"exclusive{bound}") is True:
            node[f"exclusive{bound}"] = node.pop(bound.lower())
    for keyword in ("$schema", "nullable"):
        if not isinstance(node.get(keyword), dict):
            node.pop(keyword, None)
    return node


def loosened(node: Any) -> Any:
    text = json.dumps(node).replace('"oneOf": [', '"anyOf": [')
    text = text.replace('"additionalProperties": false', '"additionalProperties": true')
    return json.loads(text.replace('"discriminator": {', '"x-discriminator": {'))


def name_tools(operations: list[Operation]) -> None:
    names = ["api__" + re.sub("[^A-Za-z0-9-]", "_", one.id) for one in operations]
    counts = Counter(names)
    for name, operation in zip(names, operations):
        digest = 0x811C9DC5
        for byte in (operation.id if counts[name] == 1 else str(operation)).encode():
            digest = (digest ^ byte) * 0x01000193 % 2**32
        is_kept = counts[name] == 1 and len(name) <= 64
        operation.tool = name if is_kept else f"{name[:55]}_{digest:08x}"


def swagger_schema(parameter: Node) -> Node:
    if parameter.get("type") == "file":
        return {"type": "string", "format": "binary"}
    others = ("name", "in", "required", "collectionFormat")
    return {key: value for key, value in parameter.items() if key not in others}


def swagger_parameter(parameter: Node) -> Node:
    written = parameter.get("collectionFormat", "csv")
    usual = "form" if parameter["in"] == "query" else "simple"
    return {
        "name": parameter["name"],
        "in": parameter["in"],
        "required": parameter.get("required", False),
        "style": STYLES.get(written, usual),
        "explode": written == "multi",
        "schema": swagger_schema(parameter),
    }


def swagger_body(parameters: list[Node], consumed: list[str]) -> Node | None:
    for one in parameters:
        if one["in"] == "body":
            content = {kind: {"schema": one["schema"]} for kind in consumed}
            return {"required": one.get("required", False), "content": content}
    fields = [one for one in parameters if one["in"] == "formData"]
    if not fields:
        return None
    schema: Node = {
        "type": "object",
        "properties": {one["name"]: swagger_schema(one) for one in fields},
        "required": [one["name"] for one in fields if one.get("required")],
    }
    content = {kind: {"schema": schema} for kind in consumed}
    return {"required": bool(schema["required"]), "content": content}
