"""Checks, from stdin, what `toolrack exec` makes of examples/replies/openai.json."""

import json
import sys
from pathlib import Path

messages = json.load(sys.stdin)
heads = [(message["role"], message["tool_call_id"]) for message in messages]
if heads != [("tool", "call_1"), ("tool", "call_2")]:
    sys.exit(f"expected one tool message for each call, in order, and got {heads}")

read, misspelt = (message["content"] for message in messages)
first_line = Path("LICENSE-MIT").read_text().splitlines()[0]
if not read.startswith(f"1|{first_line}\n[line"):
    sys.exit(f"expected the licence's first line and a footer, and got {read!r}")
if "`raed_file`" not in misspelt or "`read_file`" not in misspelt:
    sys.exit(f"expected a refusal that offers the nearest name, and got {misspelt!r}")
