-- What was so just before a restore. NULL is what the source does not know. A space's limit includes its grants.
CREATE TEMP TABLE fact_person (
    username TEXT PRIMARY KEY, state, uid, home, full_name, email, is_admin, ends_at, are_keys_known, cause
);
CREATE TEMP TABLE fact_key (username TEXT, blob TEXT, expires_at, PRIMARY KEY (username, blob));
CREATE TEMP TABLE fact_team (name TEXT PRIMARY KEY, gid, ends_at);
CREATE TEMP TABLE fact_member (team TEXT, username TEXT, role, PRIMARY KEY (team, username));
CREATE TEMP TABLE fact_space (
    kind TEXT, name TEXT, path, team, owner, is_closed, ends_at, base_bytes, limit_bytes, PRIMARY KEY (kind, name)
);
CREATE TEMP TABLE fact_space_member (name TEXT, username TEXT, access, PRIMARY KEY (name, username));
CREATE TEMP TABLE fact_boost (team TEXT PRIMARY KEY, base, written);
CREATE TEMP TABLE base_quota (bytes, files);
