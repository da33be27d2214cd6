-- Whom a mailing to the group argument('team_id') reaches, or with 0 one to everybody.
CREATE TEMP VIEW mailing_recipient AS
SELECT id FROM person
WHERE state = 'active' AND (NOT argument('team_id') OR id IN (SELECT person_id FROM member WHERE team_id = argument('team_id')));
