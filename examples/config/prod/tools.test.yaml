# yaml-language-server: $schema=../../../docs/tests.schema.json
# These run after those of ../base: toolrack --config examples/config/base --config examples/config/prod test
version: 1

tests:
  - name: in production a ticket asks
    call: ticket
    arguments: { id: "7" }
    expect: { verdict: ask }

  - name: in production files are not searched
    expect: { withheld: [search_files] }
