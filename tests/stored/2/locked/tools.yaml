version: 1
tools:
  refund:
    description: Refund an order.
    toolset: shop
    parameters: { amount: { type: number }, region: { type: string } }
    http: { method: POST, url: "https://shop.example/refunds", body: { amount: "{{ amount }}", region: "{{ region }}" } }
    arguments: { amount: { maximum: 900 }, region: { value: eu } }
    rules:
      - { when: { amount: { exclusiveMinimum: 100 } }, approval: ask, reason: Over 100 euros. }
    result: { pick: /data, omit: [customer.ssn] }
  small_refund:
    from: refund
    arguments: { amount: { maximum: 20 } }
hooks:
  guard: { before: [sh, "${config.dir}/guard.sh"], tools: [refund] }
