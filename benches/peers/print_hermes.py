"""Prints the tool definitions of Hermes Agent, as `toolrack schema` does its own."""

import importlib
import json

tools = importlib.import_module("model_tools")
print(json.dumps(tools.get_tool_definitions(quiet_mode=True)))
