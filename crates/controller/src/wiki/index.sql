CREATE TABLE IF NOT EXISTS tip (only INTEGER PRIMARY KEY CHECK (only = 1), id TEXT NOT NULL) STRICT;

CREATE TABLE IF NOT EXISTS revisions (
    seq INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    -- Null where the page was removed.
    object TEXT,
    commit_id TEXT NOT NULL,
    author TEXT NOT NULL,
    second INTEGER NOT NULL,
    note TEXT NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS revisions_by_key ON revisions (key, version);

CREATE TABLE IF NOT EXISTS pages (
    revision INTEGER PRIMARY KEY,
    page_key TEXT NOT NULL UNIQUE,
    is_rules INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS pages_of_rules ON pages (page_key) WHERE is_rules;

CREATE TABLE IF NOT EXISTS links (source INTEGER NOT NULL, target TEXT NOT NULL, PRIMARY KEY (source, target)) STRICT, WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_target ON links (target);

CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER IF NOT EXISTS page_removed AFTER DELETE ON pages BEGIN
    DELETE FROM links WHERE source = old.revision;
    DELETE FROM words WHERE rowid = old.revision;
END;
