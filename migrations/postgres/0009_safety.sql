-- Who sent what, and the history of notes. docs/storage.md describes each table.

ALTER TABLE projects ADD COLUMN deletions BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN masking_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE past_regressions ADD COLUMN original_key TEXT;
ALTER TABLE sources ADD COLUMN senders TEXT;
ALTER TABLE sessions ADD COLUMN checking_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE triage_notes ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

CREATE TABLE earlier_notes (
    project_id BIGINT NOT NULL,
    subject TEXT NOT NULL,
    version BIGINT NOT NULL,
    note TEXT,
    issue_url TEXT,
    author TEXT,
    at BIGINT NOT NULL,
    PRIMARY KEY (project_id, subject, version)
);
