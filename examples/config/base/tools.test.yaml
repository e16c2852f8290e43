# yaml-language-server: $schema=../../../docs/tests.schema.json
# toolrack --config examples/config/base test
version: 1

tests:
  - name: a reviewer reads, and changes nothing
    expect:
      offered: [read_file, git_log, ticket]
      withheld: [write_file, patch, terminal]

  - name: there are no tickets without a token
    env: { TRACKER_TOKEN: null }
    expect: { withheld: [ticket] }

  - name: a ticket is fetched with the token
    call: ticket
    arguments: { id: "7" }
    http:
      - request: { method: GET, path: /tickets/7, headers: { Authorization: "Bearer ${TRACKER_TOKEN}" } }
        reply: { json: { id: 7, title: Paper jam } }
    expect: { status: ok, json: { title: Paper jam } }

  - name: a ticket's key cannot leave its path
    call: ticket
    arguments: { id: ../admin }
    expect: { refused: true }
