"""The tool of the case `shaped`, with the policy of `shaped/tools.yaml` as a tool transform of FastMCP."""

import importlib
from typing import Any

fastmcp = importlib.import_module("fastmcp")
tools = importlib.import_module("fastmcp.tools")
transforms = importlib.import_module("fastmcp.tools.tool_transform")


async def refund(amount: int, region: str) -> dict[str, Any]:
    """Refund an order."""
    lines = [
        {"sku": f"SKU-{number:04}", "title": "A kettle of steel", "count": number}
        for number in range(17)
    ]
    customer = {"name": "A customer", "ssn": "000-00-0000"}
    data = {
        "amount": amount,
        "region": region,
        "audit": "Internal notes.",
        "customer": customer,
        "lines": lines,
    }
    return {"data": data, "trace": "0123456789abcdef"}


async def shaped(amount: int) -> dict[str, Any]:
    if amount > 100:
        raise ValueError("Over 100 euros.")
    data = (await tools.forward(amount=amount)).structured_content["data"]
    kept = {key: data[key] for key in ("amount", "region", "customer", "lines")}
    del kept["customer"]["ssn"]
    return kept


pinned = {"region": transforms.ArgTransform(hide=True, default="eu")}
server = fastmcp.FastMCP("refund")
server.add_tool(
    tools.Tool.from_tool(
        tools.Tool.from_function(refund), transform_fn=shaped, transform_args=pinned
    )
)
server.run(show_banner=False, log_level="ERROR")
