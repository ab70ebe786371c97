-- What people said of tests and failures, and what they were told. docs/storage.md describes each table.

CREATE TABLE triage_notes (
    project_id BIGINT NOT NULL,
    subject TEXT NOT NULL,
    note TEXT,
    issue_url TEXT,
    at BIGINT NOT NULL,
    PRIMARY KEY (project_id, subject)
);

CREATE TABLE alert_events (
    project_id BIGINT NOT NULL,
    webhook TEXT NOT NULL,
    event_key TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (project_id, webhook, event_key)
);

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    webhook TEXT NOT NULL,
    body TEXT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    not_before BIGINT NOT NULL DEFAULT 0
);
