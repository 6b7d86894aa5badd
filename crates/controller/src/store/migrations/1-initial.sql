-- One row.
CREATE TABLE fleet (
    epoch TEXT NOT NULL,
    term  INTEGER NOT NULL
) STRICT;

-- Small sets, which are only ever loaded whole.
CREATE TABLE members       (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE registrations (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE invitations   (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE repos         (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE branches      (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE devices       (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE roles         (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE controls      (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE skills        (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE proposals     (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE schedules     (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE trees (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    name    TEXT,
    status  TEXT NOT NULL,
    -- Empty for a task that has none.
    repo    TEXT NOT NULL,
    key     TEXT,
    creator TEXT,
    record  TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_name ON tasks (name) WHERE name IS NOT NULL;
CREATE INDEX tasks_by_status ON tasks (status);
CREATE UNIQUE INDEX tasks_by_key ON tasks (key) WHERE key IS NOT NULL;
CREATE INDEX tasks_by_creator ON tasks (creator) WHERE creator IS NOT NULL;
CREATE INDEX tasks_by_repo ON tasks (repo) WHERE repo != '';

CREATE TABLE attempts (
    id     TEXT NOT NULL UNIQUE,
    task   TEXT NOT NULL,
    ended  INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX attempts_by_task ON attempts (task);
CREATE INDEX attempts_open ON attempts (ended) WHERE NOT ended;

CREATE TABLE deliveries (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    task   TEXT,
    device TEXT NOT NULL,
    ended  INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX deliveries_by_task ON deliveries (task);
CREATE INDEX deliveries_by_device ON deliveries (device);
CREATE INDEX deliveries_open ON deliveries (ended) WHERE NOT ended;

CREATE TABLE events (
    seq    INTEGER PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

-- `later` comes after `earlier`, or is its subtask.
CREATE TABLE links (
    earlier TEXT NOT NULL,
    later   TEXT NOT NULL,
    PRIMARY KEY (earlier, later)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_later ON links (later);

CREATE TABLE messages (
    seq    INTEGER PRIMARY KEY,
    task   TEXT NOT NULL,
    bytes  INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_task ON messages (task);

-- The last application from each source. `source` is empty for a plan that has none.
CREATE TABLE plans (
    seq    INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX plans_by_source ON plans (source);
CREATE INDEX plans_by_digest ON plans (digest);

CREATE TABLE landings (
    seq    INTEGER PRIMARY KEY,
    repo   TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX landings_by_repo ON landings (repo);

CREATE TABLE expenses (
    day       TEXT NOT NULL,
    task      TEXT NOT NULL,
    engine    TEXT NOT NULL,
    role      TEXT NOT NULL,
    runs      INTEGER NOT NULL,
    tokens    INTEGER NOT NULL,
    priced    INTEGER NOT NULL,
    micro_usd INTEGER NOT NULL,
    PRIMARY KEY (day, task, engine, role)
) STRICT, WITHOUT ROWID;

CREATE TABLE facts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    doc TEXT,
    task TEXT,
    second INTEGER NOT NULL,
    by_person INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX facts_by_doc ON facts (scope, doc) WHERE doc IS NOT NULL;
CREATE INDEX facts_by_task ON facts (task) WHERE task IS NOT NULL;
CREATE INDEX facts_by_time ON facts (scope, second, by_person);
-- A match is held against its scope without a look at its record.
CREATE INDEX facts_with_scope ON facts (seq, scope, by_person);

CREATE TABLE fact_tags (fact INTEGER NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (fact, tag)) STRICT, WITHOUT ROWID;
CREATE INDEX fact_tags_by_tag ON fact_tags (tag);

CREATE VIRTUAL TABLE fact_words USING fts5 (
    words, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER fact_removed AFTER DELETE ON facts BEGIN
    DELETE FROM fact_tags WHERE fact = old.seq;
    DELETE FROM fact_words WHERE rowid = old.seq;
END;
