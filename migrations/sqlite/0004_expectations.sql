-- Imported lists and quarantines. docs/storage.md describes each table.

CREATE TABLE expectations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    format TEXT NOT NULL,
    file TEXT NOT NULL,
    location TEXT NOT NULL,
    source TEXT NOT NULL,
    test TEXT NOT NULL,
    matching TEXT NOT NULL,
    kind TEXT NOT NULL,
    place TEXT NOT NULL,
    reason TEXT,
    dated BIGINT,
    first_seen BIGINT NOT NULL
);
CREATE INDEX expectations_by_project ON expectations (project_id);

CREATE TABLE expectation_imports (
    project_id BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL,
    at BIGINT NOT NULL
);

CREATE TABLE quarantines (
    project_id BIGINT NOT NULL,
    test_id BIGINT NOT NULL,
    place TEXT NOT NULL,
    reason TEXT NOT NULL,
    owner TEXT NOT NULL,
    since BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    file TEXT,
    PRIMARY KEY (project_id, test_id, place)
);

CREATE TABLE quarantine_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    test_id BIGINT NOT NULL,
    place TEXT NOT NULL,
    reason TEXT NOT NULL,
    owner TEXT NOT NULL,
    since BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    file TEXT,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX quarantine_events_by_project ON quarantine_events (project_id, id);
