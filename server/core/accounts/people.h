/* People. */
#pragma once

#include "server/core/http/route.h"

struct person {
    int64_t id;
    const char *username, *full_name, *email, *state;
    const char *home; /* NULL: no account on the cluster */
    bool has_password;
};

/* Each fails with E_NOT_FOUND. */
MUST_USE bool people_get(struct ctx *c, int64_t id, struct person *person);
MUST_USE bool people_named(struct ctx *c, const char *username, struct person *person);
/* The username that someone means who typed it in another case. Of two that differ only in case, neither is guessed. */
MUST_USE bool people_spell(struct ctx *c, const char *typed, const char **username);
/* Suspended or closed. */
bool people_is_shut_out(const struct person *person);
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
/* For the steps from applicant to active. */
MUST_USE bool people_set_state(struct ctx *c, int64_t id, const char *state);

/* Call each of these in a transaction. They tell the features that subscribe. */

/* Suspends or resumes. */
MUST_USE bool people_change_state(struct ctx *c, int64_t id, const char *state);
/* Also takes away their groups, sessions, tokens and any admin's rights. */
MUST_USE bool people_close(struct ctx *c, int64_t id);
/* `has_changed` is false if it was so already. */
MUST_USE bool people_set_admin(struct ctx *c, const struct person *person, bool is_admin, bool *has_changed);
MUST_USE bool people_set_name(struct ctx *c, const struct person *person, const char *full_name);
/* Voids their emailed links. Someone else's address is E_CONFLICT. */
MUST_USE bool people_set_email(struct ctx *c, const struct person *person, const char *email);
/* Removes their password, sessions and tokens, and every way in that a feature keeps. */
MUST_USE bool people_void_credentials(struct ctx *c, int64_t id);
/* Makes an applicant active, with an account that the cluster has already. A first admin has none: 0 and NULL. */
MUST_USE bool people_adopt_account(struct ctx *c, int64_t id, int64_t uid, const char *home);
/* Makes them an admin who may sign in as the directory's user of their name. They get no account on the cluster. */
MUST_USE bool people_adopt_admin(struct ctx *c, const struct person *person);
/* Has the agent make the Unix user and the home. Safe to repeat. */
MUST_USE bool people_ensure_account(struct ctx *c, int64_t id);

/* Signs them out everywhere, voids their emailed links, and raises PASSWORD_REPLACED if they had one. */
MUST_USE bool people_set_password(struct ctx *c, const struct person *person, const char *hash);
/* The address of a page on which they can choose a password, once. */
MUST_USE bool people_password_link(struct ctx *c, int64_t id, int64_t lifetime_seconds, const char **url);

MUST_USE bool input_email(struct request *r, const char *name, const char **address);
