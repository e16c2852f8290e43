"""Checks JSON against the types of the providers' own SDKs, without a network.

Reads an array of {"format", "kind", "value"} from stdin. Writes an array with, for
each, null if the SDK takes the value and otherwise its complaint.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

from anthropic import types as anthropic
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from mcp import types as mcp
from openai.types import chat, responses
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.responses.response_input_item_param import FunctionCallOutput
from pydantic import BaseModel, TypeAdapter, ValidationError


class GeminiRequest(BaseModel):
    """The SDK has types for the parts of this body, but none for the whole."""

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] = []
    generationConfig: gemini.GenerationConfig | None = None


TYPES: dict[tuple[str, str], TypeAdapter[Any]] = {
    ("openai", "tool"): TypeAdapter(chat.ChatCompletionFunctionToolParam),
    ("openai", "message"): TypeAdapter(chat.ChatCompletionMessageParam),
    ("openai-responses", "tool"): TypeAdapter(responses.FunctionToolParam),
    ("openai-responses", "message"): TypeAdapter(FunctionCallOutput),
    ("anthropic", "tool"): TypeAdapter(anthropic.ToolParam),
    ("anthropic", "message"): TypeAdapter(anthropic.MessageParam),
    ("gemini", "tool"): TypeAdapter(gemini.Tool),
    ("gemini", "message"): TypeAdapter(gemini.Content),
    ("openai", "request"): TypeAdapter(CompletionCreateParamsStreaming),
    ("openai", "event"): TypeAdapter(chat.ChatCompletionChunk),
    ("openai", "reply"): TypeAdapter(chat.ChatCompletion),
    ("openai-responses", "request"): TypeAdapter(ResponseCreateParamsStreaming),
    ("openai-responses", "event"): TypeAdapter(responses.ResponseStreamEvent),
    ("openai-responses", "reply"): TypeAdapter(responses.Response),
    ("anthropic", "request"): TypeAdapter(MessageCreateParamsStreaming),
    ("anthropic", "event"): TypeAdapter(anthropic.RawMessageStreamEvent),
    ("anthropic", "reply"): TypeAdapter(anthropic.Message),
    ("gemini", "request"): TypeAdapter(GeminiRequest),
    ("gemini", "event"): TypeAdapter(gemini.GenerateContentResponse),
    ("gemini", "reply"): TypeAdapter(gemini.GenerateContentResponse),
    ("mcp", "tool"): TypeAdapter(mcp.Tool),
    ("mcp", "message"): TypeAdapter(mcp.CallToolResult),
}
JSON_RPC: TypeAdapter[Any] = TypeAdapter(mcp.JSONRPCResponse | mcp.JSONRPCError)


def exhaust(value: object) -> None:
    """Walks a validated value, since pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            exhaust(item)


def validate(adapter: TypeAdapter[Any], value: object) -> None:
    """Raises ValidationError for a wrong type, a missing key or an unknown one."""
    exhaust(adapter.validate_python(value, extra="forbid"))


def complaint(sample: dict[str, Any]) -> str | None:
    """Why the SDK refuses the sample, if it does."""
    value = sample["value"]
    try:
        if "jsonrpc" in value:
            validate(JSON_RPC, value)
            if "error" in value:
                return None
            value = value["result"]
        validate(TYPES[sample["format"], sample["kind"]], value)
    except ValidationError as error:
        return str(error)
    return None


if __name__ == "__main__":
    json.dump([complaint(sample) for sample in json.load(sys.stdin)], sys.stdout)
