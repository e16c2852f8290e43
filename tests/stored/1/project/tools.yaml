version: 1
tools:
  refund: { description: Refund an order., approval: ask, command: [echo, refunded] }
  stock: { description: List the stock., max_output: 1000, command: [seq, "1000"] }
