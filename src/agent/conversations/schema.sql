-- A scope's name is JSON, so that none differs from the empty one.
CREATE TABLE scopes (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

-- Times are microseconds since 1970. Every turn rewrites a row of this table, so what is long is elsewhere.
CREATE TABLE conversations (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    scope INTEGER NOT NULL,
    source TEXT NOT NULL,
    root BLOB NOT NULL,
    started INTEGER NOT NULL,
    active INTEGER NOT NULL,
    messages INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX conversations_by_activity ON conversations (scope, active);

CREATE TABLE setups (
    conversation INTEGER PRIMARY KEY,
    format TEXT NOT NULL,
    model TEXT NOT NULL,
    tools TEXT NOT NULL,
    system TEXT NOT NULL
);
CREATE TABLE states (conversation INTEGER PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE early (
    conversation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (conversation, position)
);

-- `number` counts from 1 in each conversation. `body` is a Message, and `wire` an array of the provider's own.
CREATE TABLE messages (
    key INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    number INTEGER NOT NULL,
    role TEXT NOT NULL,
    body TEXT NOT NULL,
    wire TEXT NOT NULL,
    UNIQUE (conversation, number)
);

-- The words of the messages whose key is at most `indexed.upto`.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', columnsize = 0, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
CREATE TABLE indexed (upto INTEGER NOT NULL);
INSERT INTO indexed VALUES (0)
