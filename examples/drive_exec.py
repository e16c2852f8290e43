"""Keeps `toolrack exec` open as a child process, and hands it a model's replies one by one.

    python3 examples/drive_exec.py [PATH_TO_TOOLRACK]

Two written-out replies stand in for the model. Both go to one session, so the second call finds
the to-do list that the first one made.
"""

import json
import subprocess
import sys
from typing import Any, Self

Json = dict[str, Any]


class Tools:
    """One session of toolrack, in OpenAI's format. Use it in a `with` block."""

    def __init__(self, command: list[str]) -> None:
        # This goes into a request's `tools` field.
        self.definitions: list[Json] = json.loads(
            subprocess.check_output([*command, "schema"])
        )
        self._child = subprocess.Popen(
            [*command, "exec"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def respond(self, reply: Json) -> list[Json]:
        """Runs the calls in a reply, and returns the messages to append after it."""
        assert self._child.stdin and self._child.stdout
        print(json.dumps(reply), file=self._child.stdin, flush=True)
        line = self._child.stdout.readline()
        if not line:
            # A failed call is a message. The child ends only on unusable input, and says why on stderr.
            raise RuntimeError(f"toolrack exec ended with code {self._child.wait()}")
        messages: list[Json] = json.loads(line)
        return messages

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The end of its input closes the session, with whatever processes that has started.
        self._child.communicate()


def calling(call_id: str, name: str, arguments: Json) -> Json:
    """An assistant message with one call."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else "toolrack"
    item = {"id": "1", "content": "Water the plants", "status": "pending"}
    replies = [
        calling("call_1", "todo", {"todos": [item]}),
        calling("call_2", "todo", {}),
    ]

    with Tools([program, "--toolset", "todo", "--quiet"]) as tools:
        print("offered:", *(tool["function"]["name"] for tool in tools.definitions))
        for reply in replies:
            for message in tools.respond(reply):
                print(json.dumps(message))


if __name__ == "__main__":
    main()
