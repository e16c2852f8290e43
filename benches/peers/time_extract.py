"""Compares `web_extract` with trafilatura: `time_extract.py TOOLRACK_BINARY DIR`.

DIR holds the pages that `pages DIR` collects. Run it with a Python that has trafilatura.
"""

import functools
import http.client
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

ROUNDS = 5
UNCUT = 50_000_000
KINDS = ("headings", "code blocks", "tables")
SECTION = (
    "<h2>Part {0}</h2><p>Some <b>prose</b> with <a href='/p/{0}'>a link</a> and "
    "<code>code</code>, as a manual has it.</p><pre>let x = {0};\nprint(x);</pre>"
    "<table><tr><th>Key<th>Value<tr><td>n<td>{0}</table><ul><li>One<li>Two</ul>\n"
)

Reader = Callable[[str], str]


class Handler(SimpleHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    handler = functools.partial(Handler, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def environment(home: Path) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(home)}


def arguments(url: str) -> str:
    return json.dumps({"urls": [url], "char_limit": UNCUT})


@contextmanager
def toolrack(command: list[str], home: Path) -> Iterator[Reader]:
    with subprocess.Popen(
        [*command, "exec"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        cwd=home,
        env=environment(home),
    ) as process:

        def read(url: str) -> str:
            assert process.stdin and process.stdout
            function = {"name": "web_extract", "arguments": arguments(url)}
            call = {"id": "1", "type": "function", "function": function}
            reply = {"role": "assistant", "tool_calls": [call]}
            print(json.dumps(reply), file=process.stdin, flush=True)
            content = str(json.loads(process.stdout.readline())[0]["content"])
            if "[1 of 1: " not in content or "\n[failed: " in content:
                sys.exit(f"{url}: {content}")
            return content

        yield read


def trafilatura(url: str) -> str:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request("GET", parts.path)
    text = importlib.import_module("trafilatura").extract(
        connection.getresponse().read(),
        url=url,
        output_format="markdown",
        include_tables=True,
        include_formatting=True,
        include_links=True,
    )
    connection.close()
    return str(text or "")


def letters(text: str) -> str:
    """What is compared, so that neither side's spelling of Markdown counts."""
    return "".join(filter(str.isalpha, text))


def unlinked(markdown: str) -> str:
    return re.sub(
        r"!\[[^\]]*\]\(\S*\)|\]\((?:[^\s()]|\([^\s()]*\))*\)|<br>", "", markdown
    )


def in_source(page: Path) -> dict[str, list[str]]:
    """Every heading, `pre` and data table, also those of the page's navigation.

    A data table has a `th`, two rows and no table inside. Its last row stands for it.
    """
    tree = importlib.import_module("lxml.html").fromstring(page.read_bytes())
    paths = (
        "//h1|//h2|//h3|//h4|//h5|//h6",
        "//pre",
        "//table[.//th and count(.//tr) > 1 and not(.//table)]/descendant::tr[last()]",
    )
    return {
        kind: [
            text for node in tree.xpath(path) if (text := letters(node.text_content()))
        ]
        for kind, path in zip(KINDS, paths, strict=True)
    }


def kept(source: dict[str, list[str]], markdown: str) -> Counter[str]:
    """A thing is kept if its letters are in a heading, a fence or a table row of their own."""
    fences = re.findall(r"(```+)[^`\n]*\n(.*?)\1", markdown, re.DOTALL)
    found = (
        re.findall(r"^[ >:-]*#{1,6} (.*)", markdown, re.MULTILINE),
        [code for _, code in fences],
        re.findall(r"^[ >:-]*\|(.*)", markdown, re.MULTILINE),
    )
    counts: Counter[str] = Counter()
    for kind, texts in zip(KINDS, found, strict=True):
        matched = Counter(source[kind]) & Counter(
            letters(unlinked(text)) for text in texts
        )
        counts[kind] = matched.total()
    return counts


def compare(readers: dict[str, Reader], pages: list[Path], origin: str) -> None:
    urls = [f"{origin}/{quote(page.name)}" for page in pages]
    # This round also warms both sides.
    texts = {name: [read(url) for url in urls] for name, read in readers.items()}
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(ROUNDS):
        for name, read in readers.items():
            started = time.perf_counter()
            for url in urls:
                read(url)
            seconds[name].append(time.perf_counter() - started)
    ours, theirs = (statistics.median(times) for times in seconds.values())
    print(f"{len(pages)} pages: toolrack {ours:.3f} s, trafilatura {theirs:.3f} s")
    print(f"  {theirs / ours:.1f} times faster (target: at least 3)")

    sources = [in_source(page) for page in pages]
    scores = {
        name: sum(map(kept, sources, texts[name]), Counter[str]()) for name in readers
    }
    for kind in KINDS:
        total = sum(len(source[kind]) for source in sources)
        shares = (
            f"{name} {score[kind] / max(total, 1):.1%}"
            for name, score in scores.items()
        )
        print(
            f"{kind} kept, of {total}: {', '.join(shares)} (target: at least as often)"
        )


def one_call(command: list[str], home: Path, url: str) -> tuple[float, int]:
    """The seconds and the peak memory of a process."""
    # A child's peak starts at its parent's size, so a bare interpreter is put in between.
    measure = (
        "import os, sys, time; started = time.perf_counter();"
        "_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0);"
        "print(time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr);"
        "sys.exit(status != 0)"
    )
    done = subprocess.run(
        [
            sys.executable,
            "-Sc",
            measure,
            *command,
            "call",
            "web_extract",
            arguments(url),
        ],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd=home,
        env=environment(home),
        check=True,
    )
    seconds, memory = done.stderr.split()[-2:]
    return float(seconds), int(memory)


def scale(command: list[str], home: Path) -> None:
    costs = []
    with serve(home) as origin:
        for size in (500_000, 5_000_000):
            sections = (
                SECTION.format(f"{n:06}")
                for n in range(size // len(SECTION.format(10**5)))
            )
            (home / "page.html").write_text(f"<main>{''.join(sections)}</main>")
            runs = [
                one_call(command, home, f"{origin}/page.html") for _ in range(ROUNDS)
            ]
            costs.append(
                [statistics.median(column) for column in zip(*runs, strict=True)]
            )
    for name, small, large in zip(("time", "peak memory"), *costs, strict=True):
        print(
            f"5 MB against 500 KB, {name}: {large / small:.1f} times (target: at most 12)"
        )


def configure(binary: Path, home: Path) -> list[str]:
    """Writes settings that allow loopback and cut no page, and returns the command."""
    settings = {
        "network": {"allow_hosts": ["127.0.0.1"]},
        "tools": {"web_extract": {"max_output": UNCUT}},
    }
    config = home / "config"
    config.mkdir()
    (config / "tools.yaml").write_text(json.dumps(settings))
    return [str(binary), "--config", str(config), "--toolset", "web", "--quiet"]


def main() -> None:
    binary, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        command = configure(binary, home)
        with serve(folder) as origin, toolrack(command, home) as read:
            readers = {"toolrack": read, "trafilatura": trafilatura}
            compare(readers, sorted(folder.glob("*.html")), origin)
        scale(command, home)


if __name__ == "__main__":
    main()
