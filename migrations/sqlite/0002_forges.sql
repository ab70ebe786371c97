-- What forges said, and the state of asking them. docs/storage.md describes each table.

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    event TEXT NOT NULL,
    guid TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    error TEXT,
    body BLOB NOT NULL
);

CREATE TABLE forge_facts (
    commit_id BIGINT NOT NULL,
    fact_key BIGINT NOT NULL,
    fact TEXT NOT NULL,
    PRIMARY KEY (commit_id, fact_key)
);

CREATE TABLE forge_pulls (
    project_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    title TEXT,
    author TEXT,
    state TEXT NOT NULL,
    head_id BIGINT NOT NULL,
    base_branch TEXT,
    merged_at BIGINT,
    newness TEXT NOT NULL,
    PRIMARY KEY (project_id, number)
);

CREATE TABLE forge_tags (
    project_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    sha TEXT NOT NULL,
    PRIMARY KEY (project_id, name)
);

CREATE TABLE forge_errands (
    project_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    version TEXT NOT NULL,
    body TEXT NOT NULL,
    urgency BIGINT NOT NULL,
    done_at BIGINT,
    error TEXT,
    not_before BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, kind, subject)
);
CREATE INDEX forge_errands_to_do ON forge_errands (project_id, urgency) WHERE done_at IS NULL;

CREATE TABLE forge_replies (
    project_id BIGINT NOT NULL,
    url TEXT NOT NULL,
    etag TEXT NOT NULL,
    next_url TEXT,
    saved_at BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project_id, url)
);

CREATE TABLE forge_notes (
    project_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (project_id, name)
);

CREATE TABLE forge_writes (
    project_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    headline TEXT NOT NULL,
    digest TEXT NOT NULL,
    forge_id BIGINT,
    at BIGINT NOT NULL,
    not_before BIGINT NOT NULL,
    error TEXT,
    PRIMARY KEY (project_id, kind, subject)
);

CREATE TABLE forge_reruns (
    project_id BIGINT NOT NULL,
    execution TEXT NOT NULL,
    sha TEXT NOT NULL,
    job TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (project_id, execution)
);
