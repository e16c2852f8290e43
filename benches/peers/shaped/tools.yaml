# The policy of the case `shaped`. `fastmcp_shaped.py` has the same in Python.
tools:
  refund:
    arguments: { region: { value: eu } }
    rules:
      - { when: { amount: { exclusiveMinimum: 100 } }, approval: deny, reason: Over 100 euros. }
    result: { pick: /data, fields: [amount, region, customer, lines], omit: [customer.ssn] }
