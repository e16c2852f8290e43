version: 1
default: [shop]
toolsets:
  leads: { tools: [small_refund, refund] }
