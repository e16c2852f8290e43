apis:
  tracker:
    openapi: tracker.yaml
    auth: { bearer: "${TRACKER_TOKEN}" }
    operations: ["tag:tickets"]
    exclude: ["DELETE /*"]
    arguments: { project: { value: support } }
tools:
  tracker__tickets_list:
    result: { fields: [id, title] }
