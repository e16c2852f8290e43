# yaml-language-server: $schema=../../../docs/tools.schema.json
version: 1

defaults:
  timeout: 20s

tools:
  reply:
    rate_limit: 30/min

  search_faq:
    description: Find the answers to common questions that hold a word.
    read_only: true
    parameters:
      word: { type: string, minLength: 2, description: "One word, such as refund." }
    # grep exits with 1 if it finds nothing, which would fail the call.
    command: [sh, -c, 'grep -iF -e "$1" faq.txt || test $? = 1', sh, "{{ word }}"]

  order_status:
    description: Look up where a customer's order is.
    read_only: true
    parameters:
      order: { type: string, description: The order's number. }
    http:
      url: "${SHOP_URL}/orders/{{ order }}"
      headers: { Authorization: "Bearer ${SHOP_TOKEN}" }
      pick: /status
