tools:
  stock: { description: Count the stock., command: [sh, stock.sh], rate_limit: 5/min, approval: allow }
commands: { deny: [make] }
