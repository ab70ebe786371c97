-- Retention, and the summaries that outlive it. docs/storage.md describes each table.
-- A day is a UTC day, counted from 1970.

ALTER TABLE projects ADD COLUMN freed_tests BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN needs_sweep BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE commits ADD COLUMN noticed_at BIGINT;

CREATE TABLE retention_passes (
    project_id BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    revision BIGINT NOT NULL
);

CREATE TABLE expired_sources (
    source_id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL,
    weight BIGINT NOT NULL
);

CREATE TABLE recorded_days (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    sealed BOOLEAN NOT NULL,
    PRIMARY KEY (project_id, day)
);

CREATE TABLE job_days (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    branch TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    passed_runs BIGINT NOT NULL,
    timed_runs BIGINT NOT NULL,
    run_ms BIGINT NOT NULL,
    tests BIGINT NOT NULL,
    results BIGINT NOT NULL,
    failed_results BIGINT NOT NULL,
    pull_runs BIGINT NOT NULL,
    flakes BIGINT NOT NULL,
    PRIMARY KEY (project_id, day, branch, job_id)
);

CREATE TABLE test_days (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    branch TEXT NOT NULL,
    test_key BYTEA NOT NULL,
    failures BIGINT NOT NULL,
    flakes BIGINT NOT NULL,
    PRIMARY KEY (project_id, day, branch, test_key)
);
CREATE INDEX test_days_by_test ON test_days (project_id, test_key);

CREATE TABLE past_regressions (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    number BIGINT NOT NULL,
    branch TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    suite TEXT,
    name TEXT,
    last_good TEXT NOT NULL,
    first_bad TEXT NOT NULL,
    title TEXT,
    broke_at BIGINT NOT NULL,
    last_failed_at BIGINT NOT NULL,
    fixed_by TEXT,
    fixed_at BIGINT,
    PRIMARY KEY (project_id, day, number)
);

CREATE TABLE past_bad_periods (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    number BIGINT NOT NULL,
    runner TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    began_at BIGINT NOT NULL,
    last_dirty_at BIGINT NOT NULL,
    ended BOOLEAN NOT NULL,
    runs BIGINT NOT NULL,
    dirty_runs BIGINT NOT NULL,
    PRIMARY KEY (project_id, day, number)
);
