-- The partitions in which some node takes no jobs. Every pending job of a list is held against this.
CREATE TABLE shortage (
    partition TEXT PRIMARY KEY,
    nodes_up INTEGER NOT NULL,
    nodes_out INTEGER NOT NULL,
    causes TEXT NOT NULL -- "gpu1 is drained, gpu2 is down"
) STRICT, WITHOUT ROWID;
