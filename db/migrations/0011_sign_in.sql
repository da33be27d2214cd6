ALTER TABLE session ADD COLUMN method TEXT NOT NULL DEFAULT 'password'; -- password, directory, sso
ALTER TABLE session ADD COLUMN address TEXT NOT NULL DEFAULT '';
ALTER TABLE session ADD COLUMN user_agent TEXT NOT NULL DEFAULT '';
ALTER TABLE session ADD COLUMN offered_secret TEXT; -- of a second factor that this browser is setting up

CREATE TABLE second_factor (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    secret TEXT NOT NULL, -- base32
    last_step INTEGER NOT NULL, -- of the last code that was taken, in half minutes since 1970
    created_at INTEGER NOT NULL
) STRICT;

-- A code that is used is deleted.
CREATE TABLE recovery_code (
    person_id INTEGER NOT NULL REFERENCES second_factor ON DELETE CASCADE,
    hash TEXT NOT NULL,
    PRIMARY KEY (person_id, hash)
) STRICT;

-- A browser that has passed the first step of signing in and owes a code. It has no session yet.
CREATE TABLE challenge (
    hash TEXT PRIMARY KEY, -- of its cookie
    person_id INTEGER NOT NULL REFERENCES person,
    method TEXT NOT NULL,
    next TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- Who someone is at an OpenID provider.
CREATE TABLE sso_identity (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES person,
    label TEXT NOT NULL, -- only for showing
    created_at INTEGER NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (person_id, issuer)
) STRICT;

-- Someone whose link an admin has undone, so that another identity may take its place. Any new link ends this.
CREATE TABLE sso_vacancy (
    person_id INTEGER PRIMARY KEY REFERENCES person,
    former_subject TEXT NOT NULL
) STRICT;

-- A browser that has been sent to the provider.
CREATE TABLE sso_trip (
    state_hash TEXT PRIMARY KEY,
    browser_hash TEXT NOT NULL,
    nonce TEXT NOT NULL,
    verifier TEXT NOT NULL,
    prover_id INTEGER REFERENCES person, -- who is confirming a sign-in; NULL: this is a new one
    next TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- A browser that came back with an identity that no account has.
CREATE TABLE sso_stranger (
    browser_hash TEXT PRIMARY KEY,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    label TEXT NOT NULL,
    full_name TEXT NOT NULL,
    email TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- The provider's discovery document, as last fetched.
CREATE TABLE sso_provider (
    issuer TEXT PRIMARY KEY,
    document TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
