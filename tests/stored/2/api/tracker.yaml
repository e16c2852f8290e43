openapi: 3.1.0
info: { title: Tracker, version: "1" }
servers: [{ url: "https://tracker.example/v1" }]
security: [{ token: [] }]
paths:
  /projects/{project}/tickets:
    parameters:
      - { name: project, in: path, required: true, schema: { type: string } }
    get:
      operationId: tickets/list
      summary: List a project's tickets.
      tags: [tickets]
      parameters:
        - { name: state, in: query, schema: { type: string, enum: [open, closed], default: open } }
        - { name: "page[size]", in: query, schema: { type: integer, maximum: 100 } }
      responses:
        "200": { description: The tickets., content: { application/json: {} } }
    post:
      operationId: tickets/create
      summary: Open a ticket.
      tags: [tickets]
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/Ticket" } }
      responses:
        "201": { description: The new ticket., content: { application/json: {} } }
  /projects/{project}/tickets/{id}:
    delete:
      operationId: tickets/delete
      summary: Delete a ticket.
      tags: [tickets]
      parameters:
        - { name: project, in: path, required: true, schema: { type: string } }
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        "204": { description: It is gone. }
  /users:
    get:
      operationId: users/list
      summary: List the users.
      tags: [users]
      responses:
        "200": { description: The users., content: { application/json: {} } }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  schemas:
    Ticket:
      type: object
      required: [id, title]
      properties:
        id: { type: integer, readOnly: true }
        title: { type: string, description: One line that says what is wrong. }
        labels: { type: array, items: { type: string } }
