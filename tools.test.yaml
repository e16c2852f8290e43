# yaml-language-server: $schema=docs/tests.schema.json
# What the standard toolsets and the built-in tools allow. Unlike the two files beside it, this one is not embedded.
version: 1

tests:
  - name: the toolset readonly changes nothing
    toolsets: [readonly]
    expect:
      offered: [read_file, search_files]
      withheld: [write_file, patch, terminal, execute_code, memory]

  - name: a write to the configuration asks
    call: write_file
    arguments: { path: tools.yaml, content: "" }
    expect: { verdict: ask }

  - name: a page on a private network is denied
    call: web_extract
    arguments: { urls: ["http://intranet.local/"] }
    expect: { verdict: deny, contains: private }

  - name: a page comes back as Markdown
    call: web_extract
    arguments: { urls: ["https://docs.example.com/jam"] }
    http:
      - request: { method: GET, path: /jam }
        reply:
          headers: { content-type: text/html }
          text: <p>Open the tray, and pull the paper <b>slowly</b>.</p>
    expect: { status: ok, contains: "**slowly**" }
