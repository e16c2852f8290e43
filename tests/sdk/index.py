"""A package index on loopback, with one package called `greeting` for npm, pip and cargo. It prints its address."""

import hashlib
import io
import json
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "greeting-1.0.0-py3-none-any.whl"


def tarball(folder: str, files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def for_npm(url: str) -> dict[str, bytes]:
    manifest = {"name": "greeting", "version": "1.0.0"}
    files = {
        "package.json": json.dumps(manifest),
        "index.js": "module.exports = 'hello from npm'",
    }
    version = {**manifest, "dist": {"tarball": f"{url}/npm/greeting.tgz"}}
    listing = {
        "name": "greeting",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": version},
    }
    return {
        "/npm/greeting": json.dumps(listing).encode(),
        "/npm/greeting.tgz": tarball("package", files),
    }


def for_pip() -> dict[str, bytes]:
    info = "greeting-1.0.0.dist-info"
    files = {
        "greeting.py": "print('hello from pip')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(
        f"{name},,\n" for name in [*files, f"{info}/RECORD"]
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return {
        "/simple/greeting/": f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'.encode(),
        f"/{WHEEL}": packed.getvalue(),
    }


def for_cargo(url: str) -> dict[str, bytes]:
    files = {
        "Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": 'pub fn greet() { println!("hello from cargo") }',
    }
    crate = tarball("greeting-1.0.0", files)
    entry = {
        "name": "greeting",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    return {
        "/cargo/config.json": json.dumps({"dl": f"{url}/crates"}).encode(),
        "/cargo/gr/ee/greeting": json.dumps(entry).encode(),
        "/crates/greeting/1.0.0/download": crate,
    }


PAGES: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_response(200 if self.path in PAGES else 404)
        kind = "text/html" if self.path.endswith("/") else "application/octet-stream"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(PAGES.get(self.path, b""))))
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(PAGES.get(self.path, b""))

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' output free of requests."""


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    address = f"http://127.0.0.1:{server.server_port}"
    PAGES.update(for_npm(address) | for_pip() | for_cargo(address))
    print(address, flush=True)
    server.serve_forever()
