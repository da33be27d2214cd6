DELETE FROM slack_link
WHERE (member_id, (SELECT id FROM old.person WHERE username = (SELECT username FROM person AS named WHERE named.id =
    person_id) AND state <> 'lapsed')) NOT IN (SELECT member_id, person_id FROM old.slack_link)
RETURNING (SELECT username FROM person AS named WHERE named.id = person_id) || ' stays unlinked from Slack.';
