"""Gives a script the module `tools`, and runs it. The one argument is the descriptor to talk on."""

from __future__ import annotations

import sys

# A file in the current folder must not stand in for one of the modules below.
SEARCH_PATH = sys.path[:]
sys.path[:] = [folder for folder in sys.path if folder]

import json
import linecache
import os
import threading
import traceback
import types
from collections.abc import Callable
from typing import Any

SCRIPT = "<script>"


class ToolError(Exception):
    """A tool call that did not succeed. `content` is all that it gave, partial output included."""

    __module__ = "tools"

    def __init__(self, outcome: dict[str, Any]) -> None:
        super().__init__(outcome["content"])
        self.content: str = outcome["content"]
        self.status: str = outcome["status"]
        self.kind: str = outcome["error"]["kind"]


def as_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a tool takes JSON values and paths, not {type(value).__name__}")


class Host:
    """The program that runs the tools. Calls from several threads take turns."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.reader = os.fdopen(descriptor, "rb")
        self.writer = os.fdopen(descriptor, "wb", closefd=False)
        self.turn = threading.Lock()
        self.process = os.getpid()
        self.is_owed_an_answer = False

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Calls a tool by its name. Returns its value if it gives one, and otherwise its text."""
        if os.getpid() != self.process:
            raise RuntimeError(
                "only the script's own process can call tools: use threads"
            )
        request = {"tool": tool, "arguments": arguments}
        line = json.dumps(request, default=as_text, allow_nan=False)
        with self.turn:
            # A signal's handler may have raised while the last call was waited for.
            if self.is_owed_an_answer:
                self.reader.readline()
            self.is_owed_an_answer = True
            self.writer.write(line.encode() + b"\n")
            self.writer.flush()
            answer = self.reader.readline()
            self.is_owed_an_answer = False
        outcome = json.loads(answer)
        if outcome["status"] != "ok":
            raise ToolError(outcome)
        return outcome.get("structured", outcome["content"])

    def function(
        self, name: str, description: str, parameters: list[str]
    ) -> Callable[..., Any]:
        def tool(*values: Any, **named: Any) -> Any:
            if len(values) > len(parameters):
                raise TypeError(
                    f"{name}() takes at most {len(parameters)} values by position"
                )
            return self.call(name, **dict(zip(parameters, values)), **named)

        tool.__name__ = tool.__qualname__ = name
        tool.__doc__ = f"{description}\n\nParameters: {', '.join(parameters)}"
        return tool


def tools_module(host: Host, tools: dict[str, Any]) -> types.ModuleType:
    def unlisted(name: str) -> Callable[..., Any]:
        """The host knows whether the tool is deferred, withheld or misspelt."""
        if name.startswith("__"):
            raise AttributeError(name)

        def tool(*values: Any, **named: Any) -> Any:
            if values:
                raise TypeError(f"{name} is not one of the tools: {', '.join(tools)}")
            return host.call(name, **named)

        return tool

    module = types.ModuleType("tools", "The tools of this session, as functions.")
    vars(module).update(
        {name: host.function(name, **tool) for name, tool in tools.items()}
    )
    vars(module).update(ToolError=ToolError, call=host.call, __getattr__=unlisted)
    return module


def show(error: BaseException) -> None:
    """Prints a traceback that leaves out this file's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
    sys.stderr.writelines(report.format())


def main() -> None:
    host = Host(int(sys.argv.pop()))
    task = json.loads(host.reader.readline())
    code: str = task["code"]
    sys.modules["tools"] = sys.modules["hermes_tools"] = tools_module(
        host, task["tools"]
    )
    sys.modules["__runner__"] = sys.modules["__main__"]
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.path[:] = SEARCH_PATH
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(keepends=True), SCRIPT)
    try:
        exec(compile(code, SCRIPT, "exec", dont_inherit=True), vars(script))  # noqa: S102
    except Exception as error:  # noqa: BLE001
        show(error)
        sys.exit(1)


main()
