tests:
  - name: tickets can be read and opened
    expect: { offered: [tracker__tickets_list, tracker__tickets_create] }
  - name: opening a ticket asks
    call: tracker__tickets_create
    arguments: { title: Paper jam }
    expect: { verdict: ask }
  - name: the list is of our project, and has no addresses
    call: tracker__tickets_list
    arguments: { page_size: 1 }
    http:
      - request: { method: GET, path: /v1/projects/support/tickets, query: { "page[size]": "1" } }
        reply: { json: [{ id: 7, title: Paper jam, reporter: a@tracker.example }] }
    expect: { json: [{ id: 7, title: Paper jam }], lacks: ["@"] }
