-- Times are seconds since 1970. A scope's name is JSON, so that none differs from the empty one.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    -- Null unless the job is active.
    next_run INTEGER,
    fired INTEGER NOT NULL,
    -- Who is running it now.
    holder TEXT,
    plan TEXT NOT NULL
);
CREATE INDEX jobs_by_scope ON jobs (scope, name);
CREATE INDEX jobs_that_wait ON jobs (next_run) WHERE next_run IS NOT NULL AND holder IS NULL;
CREATE INDEX jobs_that_run ON jobs (holder) WHERE holder IS NOT NULL;

CREATE TABLE runs (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    job TEXT NOT NULL,
    due INTEGER,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX runs_by_job ON runs (job, key);

-- One row.
CREATE TABLE runner (key INTEGER PRIMARY KEY, seen INTEGER NOT NULL)
