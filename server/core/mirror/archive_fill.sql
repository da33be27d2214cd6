-- Fills the mirror from the copy in `portal`.
DELETE FROM job;
DELETE FROM job_pruned;
DELETE FROM gpu_reading;
DELETE FROM usage_day;
DELETE FROM efficiency_day;
DELETE FROM cluster_load;
DELETE FROM share_day;
DELETE FROM summed_run;
DELETE FROM kept_gpu_use;

INSERT INTO usage_day SELECT * FROM portal.archived_usage_day;
INSERT INTO efficiency_day SELECT * FROM portal.archived_efficiency_day;
INSERT INTO cluster_load SELECT * FROM portal.archived_cluster_load;
INSERT INTO share_day SELECT * FROM portal.archived_share_day;
INSERT INTO summed_run SELECT * FROM portal.archived_run;
INSERT INTO kept_gpu_use SELECT * FROM portal.archived_gpu_use;

-- All days count as changed, for the sake of an older copy that a restore may bring.
REPLACE INTO changed_day SELECT day, (SELECT stamp + 1 FROM portal.archive_state) FROM changed_day
UNION SELECT 0, stamp + 1 FROM portal.archive_state;

UPDATE usage_state SET (lineage, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until) = (
    SELECT lineage, summed_from, summed_until, longest_run_seconds, pruned_until, sample_until FROM portal.archive_state
);

-- Accounting is read on from where the copy ends, and back from there.
UPDATE history SET (first_at, last_at) = (
    SELECT max(summed_from, summed_until), max(summed_from, summed_until) FROM usage_state
);
