version: 1
tests:
  - name: a small refund shows no number of the customer's
    call: small_refund
    arguments: { amount: 5 }
    http:
      - request: { method: POST, path: /refunds, json: { amount: 5, region: eu } }
        reply: { json: { data: { id: 7, customer: { ssn: "000-00-0000" } } } }
    expect: { json: { id: 7 }, lacks: ssn }
