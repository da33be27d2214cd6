DELETE FROM invitation
RETURNING 'The invitation of ' || email || ' to ' || (SELECT name FROM team AS named WHERE named.id = team_id) ||
    ' is withdrawn.';
