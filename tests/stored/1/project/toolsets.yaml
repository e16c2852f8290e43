version: 1
toolsets:
  shop: { tools: [refund, stock] }
