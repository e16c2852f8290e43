# yaml-language-server: $schema=../../../docs/toolsets.schema.json
version: 1

default: [support]

toolsets:
  triage:
    description: Take problems down, and look things up.
    tools: [open_ticket, list_tickets, read_ticket, search_faq]

  support:
    description: See tickets through to the end.
    includes: [triage, tickets]
    tools: [order_status]
    max_tokens: 1000
