"""Works a real Gitea through `toolrack serve`: `use_gitea.py TOOLRACK GITEA`.

The official client makes the calls, and its user agrees to all but a delete. What came of
them is then asked of Gitea itself. Prints both as JSON.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

NOBODY = 65534
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""
TOOLS = """
apis:
  gitea:
    openapi: swagger.json
    base_url: "${GITEA_URL}"
    auth: { header: { name: Authorization, value: "token ${GITEA_TOKEN}" } }
    operations: ["tag:repository", "tag:issue", "orgDelete"]
    reply_headers: [link]
    defer: false
tools:
  gitea__repoDelete: { approval: deny }
  gitea__orgDelete: { approval: allow }
  gitea__issueListIssues: { result: { fields: [number] } }
"""


@dataclass
class Gitea:
    url: str
    token: str

    def get(self, path: str) -> bytes:
        headers = {"Authorization": f"token {self.token}"}
        address = self.url + path.removeprefix(self.url)
        with urlopen(Request(address, headers=headers), timeout=60) as reply:
            return bytes(reply.read())


@contextmanager
def running(program: str) -> Iterator[Gitea]:
    with tempfile.TemporaryDirectory() as home, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        settings = Path(home, "app.ini")
        settings.write_text(SETTINGS.format(port=port))
        options: dict[str, Any] = {
            "cwd": home,
            "env": {"HOME": home, "USER": "git", "PATH": os.environ["PATH"]},
        }
        if os.getuid() == 0:
            # Gitea does not run as root, and another user may not reach where it is kept.
            program = shutil.copy(program, home)
            for path in (home, settings):
                os.chown(path, NOBODY, NOBODY)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        gitea = [program, "--work-path", home, "--config", str(settings)]
        subprocess.check_output([*gitea, "migrate"], **options)
        create = (
            "admin user create --username ada --email ada@mail.example --random-password"
            " --must-change-password=false --access-token --access-token-scopes"
            " write:user,write:repository,write:issue"
        )
        said = subprocess.check_output([*gitea, *create.split()], text=True, **options)
        (token,) = re.findall(r"\b[0-9a-f]{40}\b", said)
        probe.close()
        with subprocess.Popen([*gitea, "web"], stdout=sys.stderr, **options) as server:
            try:
                wait_for(port, server)
                yield Gitea(f"http://127.0.0.1:{port}", token)
            finally:
                server.kill()


def wait_for(port: int, server: subprocess.Popen[Any]) -> None:
    for _ in range(1200):
        assert server.poll() is None, "Gitea has ended"
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError("Gitea does not listen")


async def converse(toolrack: str, gitea: Gitea) -> dict[str, Any]:
    asked: list[str] = []

    async def answer(context: Any, params: Any) -> ElicitResult:
        asked.append(params.message.split("?")[0].removeprefix("Allow "))
        if "Delete" in asked[-1]:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={})

    program = StdioServerParameters(
        command=toolrack,
        args=["serve", "--config", "conf", "--toolset", "gitea"],
        env={**os.environ, "GITEA_URL": gitea.url, "GITEA_TOKEN": gitea.token},
    )
    async with Client(program, elicitation_callback=answer) as client:

        async def call(operation: str, fails: bool = False, **values: Any) -> str:
            result = await client.call_tool(f"gitea__{operation}", values)
            text = "\n".join(part["text"] for part in result.model_dump()["content"])
            assert result.is_error == fails, f"{operation}: {text}"
            return text

        repo: dict[str, Any] = {"owner": "ada", "repo": "notes"}
        await call("createCurrentUserRepo", name="notes", private=True)
        for number in range(1, 6):
            await call("issueCreateIssue", **repo, title=f"№ {number}", body='a&b\n"c"')
        await call(
            "issueCreateIssueAttachment",
            **repo,
            index=1,
            attachment="scan.png",
            name="é 1&2.png",
        )

        pages: list[str] = []
        following = ["1"]
        while following and len(pages) < 9:
            page = int(following[0])
            pages.append(await call("issueListIssues", **repo, limit=2, page=page))
            following = re.findall(r'page=(\d+)[^>]*>; rel="next"', pages[-1])

        listed = [tool.name for tool in (await client.list_tools()).tools]
        return {
            "offered": [
                name for name in listed if re.search("(repo|issue)Delete$", name)
            ],
            "pages": pages,
            "declined": await call("issueDelete", True, **repo, index=1),
            "denied": await call("repoDelete", True, **repo),
            "forbidden": await call("orgDelete", True, org="any"),
            "asked": asked,
        }


def main(toolrack: str, program: str) -> None:
    with running(program) as gitea:
        Path("conf").mkdir()
        Path("conf/tools.yaml").write_text(TOOLS)
        Path("conf/swagger.json").write_bytes(gitea.get("/swagger.v1.json"))
        seen = asyncio.run(converse(toolrack, gitea))
        repository = json.loads(gitea.get("/api/v1/repos/ada/notes"))
        issue = json.loads(gitea.get("/api/v1/repos/ada/notes/issues/1"))
        (attachment,) = issue["assets"]
        Path("fetched").write_bytes(gitea.get(attachment["browser_download_url"]))
    seen["kept"] = {
        "private": repository["private"],
        "issues": repository["open_issues_count"],
        "title": issue["title"],
        "body": issue["body"],
        "attachment": attachment["name"],
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
