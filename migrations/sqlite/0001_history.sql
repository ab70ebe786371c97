-- Times are milliseconds since 1970, UTC. docs/storage.md describes each table.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    test_count BIGINT NOT NULL DEFAULT 0,
    rules_digest TEXT NOT NULL DEFAULT '',
    default_branch TEXT,
    latest_run_at BIGINT,
    revision BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE commits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    sha TEXT NOT NULL,
    sha_prefix TEXT NOT NULL,
    parent TEXT,
    parent_prefix TEXT,
    title TEXT,
    committed_at BIGINT,
    first_run_at BIGINT,
    sort_at BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX commits_by_sha ON commits (project_id, sha_prefix);
CREATE INDEX commits_by_parent ON commits (project_id, parent_prefix);
CREATE INDEX commits_in_order ON commits (project_id, sort_at);
CREATE INDEX commits_by_revision ON commits (project_id, revision);

-- What was sent.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    commit_id BIGINT NOT NULL,
    merge_key BLOB NOT NULL,
    identity_key BIGINT NOT NULL,
    kind TEXT NOT NULL,
    namesake BIGINT NOT NULL,
    params TEXT NOT NULL,
    closed BOOLEAN NOT NULL,
    from_forge BOOLEAN NOT NULL,
    build_open BOOLEAN NOT NULL,
    build_ended BOOLEAN NOT NULL,
    unnamed_passes BIGINT,
    faults TEXT NOT NULL,
    diagnosis TEXT,
    passed BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    flaky BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    xfailed BIGINT NOT NULL,
    test_ms BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_changed BIGINT NOT NULL,
    run_id BIGINT
);
CREATE UNIQUE INDEX sources_by_key ON sources (commit_id, identity_key, merge_key);
CREATE INDEX sources_by_run ON sources (run_id);
CREATE INDEX sources_that_are_checks ON sources (commit_id) WHERE kind = 'check';

CREATE TABLE test_pages (
    project_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    names BLOB NOT NULL,
    test_keys BLOB NOT NULL,
    PRIMARY KEY (project_id, number)
);

CREATE TABLE blocks (
    source_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    results BLOB NOT NULL,
    PRIMARY KEY (source_id, number)
);

CREATE TABLE failed_tries (
    source_id BIGINT NOT NULL,
    test_id BIGINT NOT NULL,
    hard BOOLEAN NOT NULL,
    number BIGINT NOT NULL,
    text_key BLOB NOT NULL,
    signature BIGINT NOT NULL,
    seconds DOUBLE PRECISION,
    machine_fault TEXT,
    victim_of BIGINT,
    PRIMARY KEY (source_id, test_id, hard, number, text_key)
) WITHOUT ROWID;

CREATE TABLE failure_texts (
    project_id BIGINT NOT NULL,
    text_key BLOB NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project_id, text_key)
);

-- What is derived from the above, and can be derived again.

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL,
    job_key BIGINT NOT NULL,
    name_key BIGINT NOT NULL,
    workflow TEXT NOT NULL,
    name TEXT NOT NULL,
    os TEXT,
    cpu TEXT,
    device TEXT,
    backend TEXT,
    emulated BOOLEAN NOT NULL
);
CREATE UNIQUE INDEX jobs_by_key ON jobs (project_id, job_key);
CREATE INDEX jobs_by_name ON jobs (project_id, name_key);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    project_id BIGINT NOT NULL,
    commit_id BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    history TEXT,
    name TEXT NOT NULL,
    workflow TEXT,
    event TEXT,
    build TEXT,
    shard BIGINT,
    shards BIGINT,
    attempt BIGINT NOT NULL,
    namesake BIGINT NOT NULL,
    branch TEXT,
    base TEXT,
    base_branch TEXT,
    pr BIGINT,
    fork BOOLEAN NOT NULL,
    tested TEXT,
    state TEXT NOT NULL,
    awaited BOOLEAN NOT NULL,
    build_open BOOLEAN NOT NULL,
    build_ended BOOLEAN NOT NULL,
    at BIGINT NOT NULL,
    timed BOOLEAN NOT NULL,
    active_at BIGINT NOT NULL,
    seconds DOUBLE PRECISION,
    queue_seconds DOUBLE PRECISION,
    runner TEXT,
    pool TEXT,
    gpu_uuid TEXT,
    driver TEXT,
    labels TEXT,
    url TEXT,
    device_origin TEXT,
    target_given BOOLEAN NOT NULL,
    has_report BOOLEAN NOT NULL,
    from_log BOOLEAN NOT NULL,
    unnamed_passes BIGINT,
    passed BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    flaky BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    xfailed BIGINT NOT NULL,
    problems TEXT,
    diagnosis TEXT,
    latest BOOLEAN NOT NULL,
    carried_failures BIGINT NOT NULL,
    passed_on_rerun BOOLEAN NOT NULL,
    revision BIGINT NOT NULL
);
CREATE INDEX runs_by_commit ON runs (commit_id, slot, latest);
CREATE INDEX runs_by_job ON runs (job_id, at);
CREATE INDEX runs_with_given_targets ON runs (job_id, at) WHERE target_given;
CREATE INDEX runs_by_pull ON runs (project_id, pr) WHERE pr IS NOT NULL;

CREATE TABLE retests (
    run_id BIGINT NOT NULL,
    test_id BIGINT NOT NULL,
    passed BOOLEAN NOT NULL,
    PRIMARY KEY (run_id, test_id)
) WITHOUT ROWID;

CREATE TABLE branch_commits (
    commit_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    project_id BIGINT NOT NULL,
    sort_at BIGINT NOT NULL,
    PRIMARY KEY (commit_id, branch)
) WITHOUT ROWID;
CREATE INDEX branch_commits_in_order ON branch_commits (project_id, branch, sort_at);

CREATE TABLE pulls (
    project_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    base_branch TEXT,
    PRIMARY KEY (project_id, number)
) WITHOUT ROWID;

CREATE TABLE stale_commits (
    commit_id INTEGER PRIMARY KEY,
    project_id BIGINT NOT NULL
);
