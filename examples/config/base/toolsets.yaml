# yaml-language-server: $schema=../../../docs/toolsets.schema.json
version: 1

default: [review]

toolsets:
  review:
    description: Read the code, its history and its tickets.
    includes: [readonly, git, tracker]
    max_tokens: 2000
