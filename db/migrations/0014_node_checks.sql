-- One job that tests some nodes.
CREATE TABLE node_check (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES person, -- the admin who asked
    runner_id INTEGER NOT NULL REFERENCES person, -- whose job it is
    job_id INTEGER NOT NULL,
    nodes_json TEXT NOT NULL,
    tests_json TEXT NOT NULL,
    gpus_json TEXT NOT NULL, -- node -> the type and count of its GPUs, as Slurm had them
    state TEXT NOT NULL, -- queued, running, done, failed
    problem TEXT, -- why it failed
    created_at INTEGER NOT NULL,
    ended_at INTEGER
) STRICT;
CREATE INDEX node_check_open ON node_check (id) WHERE ended_at IS NULL;

CREATE TABLE node_result (
    id INTEGER PRIMARY KEY,
    check_id INTEGER NOT NULL REFERENCES node_check ON DELETE CASCADE,
    node TEXT NOT NULL, -- '' for nccl_all
    test TEXT NOT NULL, -- gpus, rdma, nccl_node, nccl_pair, nccl_all
    partner TEXT,
    state TEXT NOT NULL, -- passed, slow, failed, skipped
    summary TEXT NOT NULL,
    kind TEXT NOT NULL, -- its peers are the nodes with the same GPUs
    peak_gbps REAL,
    average_gbps REAL,
    peer_gbps REAL, -- the median peak of its peers, kept up to date while it is the latest
    is_latest INTEGER NOT NULL,
    rows_json TEXT NOT NULL, -- each GPU, or each size of message
    output TEXT NOT NULL
) STRICT;
CREATE INDEX node_result_by_check ON node_result (check_id);
CREATE INDEX node_result_by_node ON node_result (node, check_id);
CREATE UNIQUE INDEX node_result_latest ON node_result (node, test) WHERE is_latest;
