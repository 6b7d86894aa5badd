CREATE TABLE skills (key TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX tasks_by_repo ON tasks (repo) WHERE repo != '';
