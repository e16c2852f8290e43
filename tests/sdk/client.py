"""The official Python client against `toolrack serve`: `client.py MODE (URL | PROGRAM ARGS..)`.

Prints what it saw as JSON. If the variable CALLS has a JSON list of names with their
arguments, it makes those calls in place of its own.
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult


async def main(mode: Any, target: str, *arguments: str) -> None:
    asked: list[str] = []

    async def accept(context: Any, params: Any) -> ElicitResult:
        asked.append(params.message.split("?")[0])
        return ElicitResult(action="accept", content={})

    program = StdioServerParameters(
        command=target, args=list(arguments), env=dict(os.environ)
    )
    server = program if arguments else target
    async with Client(server, mode=mode, elicitation_callback=accept) as client:

        async def call(name: str, **values: Any) -> Any:
            try:
                result = await client.call_tool(name, values)
            except MCPError as error:
                return error.code
            return [result.is_error, result.model_dump()["content"][0]["text"]]

        seen: dict[str, Any] = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in (await client.list_tools()).tools],
        }
        if "CALLS" in os.environ:
            seen["results"] = [
                (await client.call_tool(name, values)).model_dump(by_alias=True)
                for name, values in json.loads(os.environ["CALLS"])
            ]
        else:
            seen |= {
                "read": await call("read_file", path="note.txt"),
                "bad": (await call("read_file", path="note.txt", limit="lots"))[0],
                "unknown": await call("nothing"),
                "approved": await call("echo", text="héllo"),
                "asked": asked,
            }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
