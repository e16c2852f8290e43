"""An OpenAPI document as FastMCP's tools: `fastmcp_openapi.py list|serve DOCUMENT BASE_URL`."""

import asyncio
import importlib
import json
import sys
from pathlib import Path

mode, document, base_url = sys.argv[1:]
client = importlib.import_module("httpx2").AsyncClient(
    base_url=base_url, trust_env=False
)
server = importlib.import_module("fastmcp").FastMCP.from_openapi(
    json.loads(Path(document).read_bytes()), client=client
)
if mode == "serve":
    server.run(show_banner=False, log_level="ERROR")
else:
    definitions = [
        {
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.parameters,
        }
        for tool in asyncio.run(server.list_tools())
    ]
    print(json.dumps(definitions))
