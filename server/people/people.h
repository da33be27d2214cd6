/* People, as other features see them. */
#pragma once

#include "server/http/route.h"

/* SQL: the rows that still hold their username and email. */
#define PERSON_IS_CURRENT "person.state <> 'lapsed'"

struct person {
    int64_t id;
    const char *username, *full_name, *email, *state;
    const char *home; /* NULL: no account on the cluster */
    bool has_password;
};

/* Each fails with E_NOT_FOUND. */
MUST_USE bool people_get(struct ctx *c, int64_t id, struct person *person);
MUST_USE bool people_named(struct ctx *c, const char *username, struct person *person);
/* The actor. Fails with E_FORBIDDEN unless they have an account on the cluster, which a site's first admin has not. */
MUST_USE bool people_me_on_cluster(struct ctx *c, struct person *person);

/* Whether the actor may decide something in this person's favour. Nobody but a site's only admin does so for
 * themselves. The second fails with E_FORBIDDEN if not. */
MUST_USE bool people_may_decide_for(struct ctx *c, int64_t person_id, bool *may);
MUST_USE bool people_check_may_decide_for(struct ctx *c, int64_t person_id);

/* Whether a new person could have this username or email. A former applicant with nothing open holds neither. */
MUST_USE bool people_is_username_held(struct ctx *c, const char *username, bool *is_held);
MUST_USE bool people_is_email_held(struct ctx *c, const char *email, bool *is_held);
/* Adds an applicant with this username, name and email, and sets the id. Call it in a transaction. */
MUST_USE bool people_add(struct ctx *c, struct person *person, const char *password_hash);
MUST_USE bool people_set_state(struct ctx *c, int64_t id, const char *state);
/* Has the agent make the Unix user and the home. Safe to repeat. */
MUST_USE bool people_ensure_account(struct ctx *c, int64_t id);

/* Signs them out everywhere, voids their emailed links, and tells them if they had a password. */
MUST_USE bool people_set_password(struct ctx *c, const struct person *person, const char *hash);
/* The address of a page on which they can choose a password, once. */
MUST_USE bool people_password_link(struct ctx *c, int64_t id, int64_t lifetime_seconds, const char **url);

/* Queue an email with the site's name in its subject and under its text. */
MUST_USE bool people_mail(struct ctx *c, int64_t id, const char *subject, const char *text);
MUST_USE bool people_mail_address(struct ctx *c, const char *address, const char *subject, const char *text);
MUST_USE bool people_mail_admins(struct ctx *c, const char *subject, const char *text); /* but not the actor */

MUST_USE bool input_email(struct request *r, const char *name, const char **address);
