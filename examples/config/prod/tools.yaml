# Laid over ../base: toolrack --config examples/config/base --config examples/config/prod list
version: 1

tools:
  ticket:
    approval: ask
  search_files:
    enabled: false
