CREATE TABLE proposals (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE schedules (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;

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
