"""Calls a tool of Hermes Agent: `time_hermes.py TOOL ARGUMENTS COUNT`.

Prints the median seconds of a call, and then the last result.
"""

import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

# Its scanner and its language servers are separate programs, which it would try to install.
SETTINGS = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "lsp": {"enabled": False},
}


def main() -> None:
    tool, arguments, count = sys.argv[1:]
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.yaml").write_text(json.dumps(SETTINGS))
        os.environ.clear()
        os.environ.update(PATH=os.defpath, HOME=home, HERMES_HOME=home, LANG="C.UTF-8")
        os.chdir(home)
        call = importlib.import_module("model_tools").handle_function_call

        seconds = []
        # Each call is a task of its own, or Hermes would answer a repeat without doing the work.
        for task in range(int(count)):
            started = time.perf_counter()
            result = call(tool, json.loads(arguments), f"task-{task}")
            seconds.append(time.perf_counter() - started)
    print(statistics.median(seconds), result, sep="\n")


main()
