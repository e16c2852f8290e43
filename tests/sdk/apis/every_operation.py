"""Calls every operation of some documents: `every_operation.py TOOLRACK DOCUMENT..`.

The calls of one document go through one `toolrack exec`, in the working folder, to a
server on the loopback that records them. Prints the counts and the faults as JSON.
"""

import json
import re
import subprocess
import sys
import threading
import warnings
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from api_calls import Call, calls_of
from api_document import METHODS, Document, Node
from api_judge import Judge
from api_values import NoValue, Values
from api_wire import BASE, Request

TOKEN = "dummy-token-of-the-test"
recorded: list[Request] = []


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def record(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        recorded.append(Request(self.command, self.path, self.headers, body))
        self.send_response_only(204)
        self.end_headers()


for method in METHODS:
    setattr(Recorder, f"do_{method.upper()}", Recorder.record)


def start(toolrack: str, document: Path, port: int) -> subprocess.Popen[str]:
    entry = {
        "openapi": str(document),
        "base_url": f"http://127.0.0.1:{port}{BASE}",
        "auth": {"bearer": TOKEN},
        "approval": "allow",
    }
    Path("conf").mkdir(exist_ok=True)
    Path("conf/tools.yaml").write_text(json.dumps({"apis": {"api": entry}}))
    command = [toolrack, "exec", "--config", "conf", "--toolset", "api"]
    return subprocess.Popen(
        [*command, "--format", "anthropic", "--quiet"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )


def send(
    process: subprocess.Popen[str], call: Call, exceptions: Counter[str]
) -> Request:
    assert process.stdin and process.stdout
    use = {"type": "tool_use", "id": "c", "name": call.operation.tool}
    reply = {"role": "assistant", "content": [use | {"input": call.arguments}]}
    recorded.clear()
    print(json.dumps(reply), file=process.stdin, flush=True)
    (message,) = json.loads(process.stdout.readline())
    (result,) = message["content"]
    if rival := re.search(r"another operation, `\w+ (.*?)`", str(result["content"])):
        assert not recorded
        drop_slashes(call, rival[1])
        exceptions["sent again: a slash would lead to another operation"] += 1
        return send(process, call, exceptions)
    assert not result.get("is_error"), f"refused: {result['content']}"
    (request,) = recorded
    assert request.headers.get_all("authorization") == [f"Bearer {TOKEN}"]
    return request


def drop_slashes(call: Call, rival: str) -> None:
    """Mends a call whose path would be `rival` to a server that decodes it first."""
    path = call.operation.path
    for index, (parameter, value) in enumerate(call.parameters):
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", str(value))
            if isinstance(value, str):
                (name,) = (key for key, one in call.arguments.items() if one is value)
                call.arguments[name] = value.replace("/", "")
                call.parameters[index] = parameter, call.arguments[name]
    assert path.count("/") > call.operation.path.count("/"), f"{path} is refused"
    pattern = "[^/]+".join(map(re.escape, re.split(r"\{.*?\}", rival)))
    assert re.fullmatch(pattern, path), f"{path} is not {rival}"


def main(toolrack: str, *paths: str) -> Node:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    counts: Counter[str] = Counter()
    exceptions: Counter[str] = Counter()
    faults = []
    for path in map(Path, paths):
        document = Document(path)
        values, judge = Values(document), Judge(document)
        with start(toolrack, path, server.server_port) as process:
            for operation in document.operations():
                counts["operations"] += 1
                try:
                    calls = calls_of(values, operation)
                except NoValue:
                    exceptions["no call: its schema has no value"] += 1
                    continue
                for call in calls:
                    while values.files:
                        file = values.files.pop()
                        Path(file).write_bytes(file.content())
                    counts["calls"] += 1
                    try:
                        judge.check(call, send(process, call, exceptions))
                    except Exception as error:  # noqa: BLE001 - It is reported.
                        place = f"{'/'.join(path.parts[-3:])}: {operation}, {call.size}"
                        faults.append(f"{place}: {error!r:.500}")
        exceptions += judge.exceptions
    return {**counts, "exceptions": exceptions, "faults": faults}


if __name__ == "__main__":
    # openapi-core warns of each deprecated parameter.
    warnings.simplefilter("ignore", DeprecationWarning)
    print(json.dumps(main(*sys.argv[1:])))
