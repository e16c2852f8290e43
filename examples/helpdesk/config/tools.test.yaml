# yaml-language-server: $schema=../../../docs/tests.schema.json
version: 1

tests:
  - name: triage takes problems down, and does not answer them
    toolsets: [triage]
    expect:
      offered: [open_ticket, search_faq]
      withheld: [reply, close_ticket, order_status]

  - name: a ticket needs a subject
    call: open_ticket
    arguments: { subject: "", customer: { name: Ada, email: ada@example.com } }
    expect: { refused: true, contains: subject }

  - name: the FAQ says how long a refund takes
    call: search_faq
    arguments: { word: refund }
    expect: { status: ok, contains: five working days }

  - name: an order gives its status alone
    call: order_status
    arguments: { order: "42" }
    http:
      - request: { method: GET, path: /orders/42, headers: { Authorization: "Bearer ${SHOP_TOKEN}" } }
        reply: { json: { status: shipped, address: 1 Main Street } }
    expect: { status: ok, contains: shipped, lacks: Main Street }
