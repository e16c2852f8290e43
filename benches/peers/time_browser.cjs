// Navigates to pages and takes their snapshots, with toolrack and with Playwright on the same Chromium.
// Usage: time_browser.cjs TOOLRACK CHROMIUM DIR. NODE_PATH has to lead to playwright-core.

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const path = require("node:path");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const ROUNDS = 3;

/** @typedef {(url: string) => Promise<string>} Reader Goes to a page, and gives its snapshot. */

/**
 * Serves the pages, under a policy that keeps them from asking for anything else.
 * @param {string} folder
 * @returns {Promise<http.Server>}
 */
function serve(folder) {
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
    "cache-control": "no-store",
    "x-dns-prefetch-control": "off",
  };
  const server = http.createServer((request, response) => {
    const file = path.join(folder, path.basename(decodeURIComponent(request.url)));
    fs.readFile(file, (error, page) => response.writeHead(error ? 404 : 200, headers).end(page));
  });
  return new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(server)));
}

/**
 * Starts one session, in which no result is cut.
 * @param {string} program
 * @param {string} browser
 * @param {string} host
 * @param {string} home
 * @returns {{ call: (name: string, values: object) => Promise<string>, end: () => void }}
 */
function toolrack(program, browser, host, home) {
  const whole = { max_output: 1e8 };
  const tools = { browser_navigate: whole, browser_snapshot: whole };
  const config = { network: { allow_hosts: [host] }, defaults: { max_batch_output: 1e8 }, tools };
  fs.writeFileSync(path.join(home, "tools.yaml"), JSON.stringify(config));
  const env = { ...process.env, TOOLRACK_HOME: home, BROWSER_PATH: browser };
  const child = spawn(program, ["exec", "--quiet", "--config", home], { env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = readline.createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async call(name, values) {
      const call = { id: "1", type: "function", function: { name, arguments: JSON.stringify(values) } };
      child.stdin.write(`${JSON.stringify({ role: "assistant", tool_calls: [call] })}\n`);
      const { content } = JSON.parse((await lines.next()).value)[0];
      if (/^(<untrusted.*\n)?Error: /.test(content)) throw new Error(content);
      return content;
    },
    end: () => child.stdin.end(),
  };
}

/**
 * The sides take turns, and each page counts with its best round.
 * @param {Record<string, Reader>} sides
 * @param {string[]} urls
 * @returns {Promise<Record<string, { ms: number, characters: number }>>}
 */
async function measure(sides, urls) {
  const totals = Object.fromEntries(Object.keys(sides).map((name) => [name, { ms: 0, characters: 0 }]));
  for (const read of Object.values(sides)) await read(urls[0]);
  for (const url of urls) {
    const best = {};
    for (let round = 0; round < ROUNDS; round += 1) {
      for (const [name, read] of Object.entries(sides)) {
        const started = performance.now();
        const { length } = await read(url);
        best[name] = { ms: Math.min(best[name]?.ms ?? Infinity, performance.now() - started), length };
      }
    }
    for (const [name, { ms, length }] of Object.entries(best)) {
      totals[name].ms += ms / urls.length;
      totals[name].characters += length / urls.length;
    }
  }
  return totals;
}

/**
 * @param {string} program
 * @param {string} executablePath
 * @param {string} folder
 * @returns {Promise<void>}
 */
async function main(program, executablePath, folder) {
  const server = await serve(folder);
  const host = `127.0.0.1:${server.address().port}`;
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "browser-bench-"));
  const ours = toolrack(program, executablePath, host, home);
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage();
    const urls = fs.readdirSync(folder).map((name) => `http://${host}/${encodeURIComponent(name)}`);
    const { Playwright, ...others } = await measure(
      {
        Playwright: (url) => page.goto(url).then(() => page.locator("body").ariaSnapshot()),
        navigate: (url) => ours.call("browser_navigate", { url }),
        "navigate, then a full snapshot": (url) =>
          ours.call("browser_navigate", { url }).then(() => ours.call("browser_snapshot", { full: true })),
      },
      urls,
    );
    console.log(`${urls.length} pages; the target for navigate is a ratio of at most 1`);
    for (const [name, side] of Object.entries(others)) {
      for (const unit of ["ms", "characters"]) {
        const [own, peer] = [side[unit], Playwright[unit]];
        console.log(`  ${name}: ${own.toFixed(0)} ${unit}, Playwright ${peer.toFixed(0)}, ${(own / peer).toFixed(2)}x`);
      }
    }
  } finally {
    ours.end();
    await browser.close();
    server.close();
    fs.rmSync(home, { recursive: true, force: true });
  }
}

main(...process.argv.slice(2));
