-- Who sent what, and the history of notes. docs/storage.md describes each table.

ALTER TABLE sessions ADD COLUMN checking_until BIGINT NOT NULL DEFAULT 0;
