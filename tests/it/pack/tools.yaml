tools:
  measure:
    settings: { label: cm }
  optional:
    timeout: 5s
