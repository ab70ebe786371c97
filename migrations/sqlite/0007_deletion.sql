-- Runs that an administrator deleted, which a forge must not bring back.

CREATE TABLE deleted_runs (
    commit_id BIGINT NOT NULL,
    identity_key BIGINT NOT NULL,
    PRIMARY KEY (commit_id, identity_key)
);
