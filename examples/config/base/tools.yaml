# yaml-language-server: $schema=../../../docs/tools.schema.json
version: 1

defaults:
  timeout: 30s

tools:
  git_log:
    description: Show recent commits.
    toolset: git
    read_only: true
    requires_bin: [git]
    parameters:
      count: { type: integer, default: 10, minimum: 1, description: How many. }
    command: [git, log, --oneline, -n, "{{ count }}"]

  ticket:
    description: Fetch a ticket.
    toolset: tracker
    read_only: true
    parameters:
      id: { type: string, description: The ticket's key. }
    http:
      url: "https://tracker.example/tickets/{{ id }}"
      headers: { Authorization: "Bearer ${TRACKER_TOKEN}" }
