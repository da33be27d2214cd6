CREATE INDEX space_by_team ON space (team_id);
CREATE INDEX request_for_space ON request (details ->> 'space_id') WHERE state = 'pending' AND kind = 'storage';
