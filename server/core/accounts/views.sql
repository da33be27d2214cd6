-- Those who still hold their username and email.
CREATE TEMP VIEW current_person AS SELECT * FROM person WHERE state <> 'lapsed';

CREATE TEMP VIEW person_who_may_sign_in AS SELECT id FROM person WHERE state IN ('applicant', 'provisioning', 'active');

-- An applicant with no open request. A new person may take their username and email.
CREATE TEMP VIEW former_applicant AS
SELECT id FROM person
WHERE state = 'applicant'
AND NOT EXISTS (SELECT 1 FROM request WHERE person_id = person.id AND request.state NOT IN ('rejected', 'withdrawn'));

-- The actor's groups, and those in which they may act as a lead, which a deputy may too.
CREATE TEMP VIEW my_team AS SELECT team_id FROM member WHERE person_id = actor_id();
CREATE TEMP VIEW led_team AS SELECT team_id FROM member WHERE person_id = actor_id() AND role <> 'member';

-- The same as Slurm accounts. Until the agent has made a group, an account of that name is somebody else's.
CREATE TEMP VIEW my_account AS SELECT name FROM team WHERE gid IS NOT NULL AND id IN my_team;
CREATE TEMP VIEW led_account AS SELECT name FROM team WHERE gid IS NOT NULL AND id IN led_team;

-- A login without a cluster account has none, even if a Unix user has its name.
CREATE TEMP VIEW my_cluster_name AS SELECT username FROM person WHERE id = actor_id() AND uid IS NOT NULL;

-- Changes of membership that the cluster does not have yet.
CREATE TEMP VIEW syncing_member AS
SELECT team_id, person_id FROM member_change JOIN task_progress ON kind = 'sync_member' AND subject_id = member_change.id;
