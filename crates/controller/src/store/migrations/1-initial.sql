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

CREATE TABLE tasks (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    name   TEXT,
    status TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_name ON tasks (name) WHERE name IS NOT NULL;
CREATE INDEX tasks_by_status ON tasks (status);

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
