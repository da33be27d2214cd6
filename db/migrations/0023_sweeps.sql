-- An array whose tasks each got one combination of a grid's values. Their logs and results stay in their files.
CREATE TABLE sweep (
    id INTEGER PRIMARY KEY,
    person_id INTEGER NOT NULL REFERENCES person,
    job_id INTEGER NOT NULL, -- the array's, which Slurm may use again one day
    name TEXT NOT NULL,
    grid_json TEXT NOT NULL, -- name -> values
    task_count INTEGER NOT NULL,
    result_folder TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX sweep_by_job ON sweep (person_id, job_id);
