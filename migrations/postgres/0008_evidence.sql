-- Evidence that outlasts the 30 days that are analysed. docs/storage.md describes each table.

ALTER TABLE runs ADD COLUMN selection BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE failed_tries ADD COLUMN suite_signature BIGINT;
ALTER TABLE projects ADD COLUMN remembered_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE projects ADD COLUMN memory_revision BIGINT NOT NULL DEFAULT 0;

-- A tag's runs are in no branch's history.
UPDATE runs SET history = NULL WHERE history LIKE 'refs/tags/%';
DELETE FROM branch_commits WHERE branch LIKE 'refs/tags/%';

CREATE TABLE stale_failures (
    source_id BIGINT PRIMARY KEY,
    project_id BIGINT NOT NULL
);
INSERT INTO stale_failures (source_id, project_id)
SELECT s.id, c.project_id FROM sources s JOIN commits c ON c.id = s.commit_id WHERE s.failed + s.flaky > 0;

CREATE TABLE remembered_weeks (
    project_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    tests BYTEA NOT NULL,
    PRIMARY KEY (project_id, day)
);

CREATE TABLE past_flakes (
    project_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    test_id BIGINT,
    shard BIGINT,
    namesake BIGINT NOT NULL,
    signature BIGINT NOT NULL,
    suite_signature BIGINT,
    episode BIGINT NOT NULL,
    basis TEXT NOT NULL,
    pr BIGINT,
    at BIGINT NOT NULL
);
CREATE INDEX past_flakes_by_time ON past_flakes (project_id, at);

CREATE TABLE lasting_regressions (
    project_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    job_id BIGINT NOT NULL,
    test_id BIGINT,
    shard BIGINT,
    namesake BIGINT NOT NULL,
    nightly BOOLEAN NOT NULL,
    signature BIGINT NOT NULL,
    last_good TEXT NOT NULL,
    last_good_at BIGINT NOT NULL,
    first_bad TEXT NOT NULL,
    first_bad_at BIGINT NOT NULL,
    broke_at BIGINT NOT NULL,
    ended_at BIGINT
);
CREATE INDEX lasting_regressions_by_project ON lasting_regressions (project_id, broke_at);
