"""Reads the values of a call back from the bytes of its request.

Text does not say whether `5` is a number, so each piece is read as the type that was sent.
Nothing else is taken from the call, and nothing may be left over in the request.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from email import policy
from email.message import Message
from email.parser import BytesParser
from typing import Any
from urllib.parse import unquote, unquote_plus

from api_calls import Call, is_json, style_of
from api_document import FORM, JSON, MULTIPART, Node
from api_values import File

BASE = "/base"
BETWEEN = {"spaceDelimited": r"%20|\+| ", "pipeDelimited": r"%7C|\|"}

# The name of a pair is decoded, and its value is not yet.
Pairs = list[tuple[str, str]]
Decode = Callable[[str], str]


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def query(self) -> Pairs:
        return pairs_of(self.target.partition("?")[2])

    @property
    def cookies(self) -> Pairs:
        lines = self.headers.get_all("cookie", [])
        assert len(lines) <= 1, "a request may have one Cookie header"
        return [halves(one) for line in lines for one in line.split("; ")]

    def segments(self, template: str) -> dict[str, str]:
        """Returns the text that stands for each parameter of the path."""
        pieces = re.split(r"\{(.*?)\}", BASE + template.partition("#")[0])
        pattern = "([^/]+)".join(map(re.escape, pieces[::2]))
        found = re.fullmatch(pattern, self.target.partition("?")[0])
        assert found, f"the path is not {template}"
        return dict(zip(pieces[1::2], found.groups()))


def halves(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def pairs_of(text: str) -> Pairs:
    pairs = map(halves, text.split("&") if text else [])
    return [(unquote_plus(name), value) for name, value in pairs]


def typed(text: str, like: Any) -> Any:
    return text if isinstance(like, str) else json.loads(text)


def shaped(texts: list[str], like: Any) -> Any:
    """Reads the items of a list, or the keys and values of an object in turn."""
    if isinstance(like, list):
        return [typed(*one) for one in zip(texts, like, strict=True)]
    if isinstance(like, dict):
        fields = zip(texts[::2], texts[1::2], strict=True)
        return {key: typed(text, like[key]) for key, text in fields}
    (text,) = texts
    return typed(text, like)


def take(pairs: Pairs, name: str) -> list[str]:
    taken = [value for key, value in pairs if key == name]
    pairs[:] = [pair for pair in pairs if pair[0] != name]
    return taken


def from_brackets(pairs: Pairs, name: str, like: Any, decode: Decode) -> Any:
    if like and isinstance(like, dict | list):
        fields = like.items() if isinstance(like, dict) else enumerate(like)
        read = {k: from_brackets(pairs, f"{name}[{k}]", v, decode) for k, v in fields}
        return read if isinstance(like, dict) else list(read.values())
    (text,) = take(pairs, name)
    is_empty = isinstance(like, dict | list) and not text
    return type(like)() if is_empty else typed(decode(text), like)


def from_pairs(pairs: Pairs, name: str, like: Any, holder: Node, decode: Decode) -> Any:
    style, is_exploded = style_of(holder)
    if style == "deepObject":
        return from_brackets(pairs, name, like, decode)
    if isinstance(like, dict) and is_exploded:
        return {key: from_field(pairs, key, one, decode) for key, one in like.items()}
    if is_exploded or not isinstance(like, dict | list):
        return from_field(pairs, name, like, decode)
    (text,) = take(pairs, name)
    return shaped(
        [decode(one) for one in re.split(BETWEEN.get(style, ","), text)], like
    )


def from_field(pairs: Pairs, name: str, like: Any, decode: Decode) -> Any:
    """Reads a value that has no style: a list repeats its pair, and an object is JSON."""
    texts = [decode(text) for text in take(pairs, name)]
    return shaped(texts, like) if isinstance(like, list) else shaped(texts, [like])[0]


def from_text(text: str, like: Any, parameter: Node, decode: Decode) -> Any:
    style, is_exploded = style_of(parameter)
    is_spread = is_exploded and isinstance(like, dict)
    matrix = ";" if is_spread else f";{parameter['name']}="
    lead = {"label": ".", "matrix": matrix}.get(style, "")
    assert text.startswith(lead), f"{text} does not start with {lead}"
    texts = [text.removeprefix(lead)]
    if isinstance(like, dict | list):
        texts = texts[0].split(lead if is_exploded and lead else ",")
    if is_spread:
        texts = [half for one in texts for half in halves(one)]
    return shaped([decode(one) for one in texts], like)


def parameters_of(request: Request, call: Call) -> list[Any]:
    segments = request.segments(call.operation.path)
    pairs = {"query": request.query, "cookie": request.cookies}
    decoders: dict[str, Decode] = {"query": unquote_plus, "header": str}
    values = []
    for parameter, like in call.parameters:
        name, place = parameter["name"], parameter["in"]
        decode = decoders.get(place, unquote)
        if place in pairs and "content" not in parameter:
            values.append(from_pairs(pairs[place], name, like, parameter, decode))
            continue
        if place in pairs:
            (text,) = take(pairs[place], name)
        elif place == "path":
            text = segments[name]
        else:
            (text,) = request.headers.get_all(name, [])
        if "content" in parameter:
            values.append(json.loads(decode(text)))
        else:
            values.append(from_text(text, like, parameter, decode))
    assert not any(pairs.values()), f"the request also has {pairs}"
    sent = {one["name"].lower() for one, _ in call.parameters if one["in"] == "header"}
    usual = "accept|accept-encoding|authorization|content-length|content-type|cookie|host|user-agent"
    others = {name.lower() for name in request.headers} - sent - set(usual.split("|"))
    assert not others, f"the request also has the headers {others}"
    return values


def body_of(request: Request, call: Call) -> Any:
    if call.media_type is None:
        assert not request.body, "the request has a body"
        return None
    stated = request.headers["content-type"]
    expected = JSON if call.media_type == "*/*" else call.media_type
    assert stated and stated.split("; boundary=")[0] == expected, f"it is {stated}"
    if isinstance(call.body, File):
        assert request.body == call.body.content(), "the file's bytes differ"
        return call.body
    if is_json(expected):
        return json.loads(request.body)
    if expected not in (FORM, MULTIPART):
        return request.body.decode()
    pairs = pairs_of(request.body.decode()) if expected == FORM else parts_of(request)
    body = {}
    for name, like in call.body.items():
        encoding = call.media.get("encoding", {}).get(name, {})
        if "style" in encoding or "explode" in encoding:
            body[name] = from_pairs(pairs, name, like, encoding, unquote_plus)
        else:
            body[name] = from_field(pairs, name, like, unquote_plus)
    assert not pairs, f"the body also has {pairs}"
    return body


def parts_of(request: Request) -> Pairs:
    """Gives a multipart body as a form, with the name of each file for its bytes."""
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = BytesParser(policy=policy.HTTP).parsebytes(head + request.body)
    assert not message.defects, message.defects
    pairs = []
    for part in message.iter_parts():
        content, file_name = part.get_payload(decode=True), part.get_filename()
        assert isinstance(content, bytes)
        if file_name:
            assert content == File(file_name).content(), "the file's bytes differ"
        text = file_name or content.decode()
        assert file_name or not text.startswith("upload-"), "a path stands for its file"
        name = str(part.get_param("name", header="content-disposition"))
        pairs.append((name, text.replace("%", "%25").replace("+", "%2B")))
    return pairs
