-- When a person and their leads were last told that the person's jobs hold idle GPUs.
CREATE TABLE idle_notice (
    username TEXT NOT NULL,
    account TEXT NOT NULL,
    told_at INTEGER NOT NULL,
    PRIMARY KEY (username, account)
) STRICT;
