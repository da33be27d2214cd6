-- Its owner may have taken a share back since.
DELETE FROM job_share RETURNING 'The log of job ' || label || ' is no longer shared.';
