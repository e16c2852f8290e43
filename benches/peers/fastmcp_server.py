"""The benchmarks' tool, served by FastMCP on stdio."""

import importlib


async def add(a: int, b: int) -> str:
    """Add two numbers."""
    return str(a + b)


server = importlib.import_module("fastmcp").FastMCP("add")
server.tool(add, output_schema=None)
server.run(show_banner=False, log_level="ERROR")
