-- What each user may submit to. An account's own row has no username.
CREATE TABLE association (
    username TEXT NOT NULL,
    account TEXT NOT NULL,
    partition TEXT NOT NULL, -- empty: any
    parent TEXT NOT NULL,
    qos_json TEXT NOT NULL,
    default_qos TEXT NOT NULL,
    is_default INTEGER NOT NULL,
    PRIMARY KEY (username, account, partition)
) STRICT, WITHOUT ROWID;

-- Its lists of users, accounts and groups. A name that begins with - is kept out.
ALTER TABLE reservation ADD COLUMN access_json TEXT NOT NULL DEFAULT '{}';
