// The official TypeScript client against `toolrack serve`: `client.cjs MODE (URL | PROGRAM ARGS..)`.
// Prints what it saw as JSON. NODE_PATH has to name the packages of package.json. If the variable CALLS has a JSON
// list of names with their arguments, it makes those calls in place of its own.

const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(mode, target, ...args) {
  const asked = [];
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "0" }, options);
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    asked.push(params.message.split("?")[0]);
    return { action: "accept", content: {} };
  });
  await client.connect(
    args.length > 0
      ? new StdioClientTransport({ command: target, args, env: process.env })
      : new StreamableHTTPClientTransport(new URL(target)),
  );

  const call = (name, values) =>
    client.callTool({ name, arguments: values }).then(
      (result) => [result.isError, result.content[0].text],
      (error) => error.code,
    );
  const seen = {
    version: client.getNegotiatedProtocolVersion(),
    tools: (await client.listTools()).tools.map((tool) => tool.name),
  };
  if (process.env.CALLS) {
    seen.results = [];
    for (const [name, values] of JSON.parse(process.env.CALLS)) {
      seen.results.push(await client.callTool({ name, arguments: values }));
    }
  } else {
    Object.assign(seen, {
      read: await call("read_file", { path: "note.txt" }),
      bad: (await call("read_file", { path: "note.txt", limit: "lots" }))[0],
      unknown: await call("nothing", {}),
      approved: await call("echo", { text: "héllo" }),
      asked,
    });
  }
  await client.close();
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));
