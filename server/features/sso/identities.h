/* Which account an identity at the provider opens. It is found by issuer and subject alone. */
#pragma once

#include "server/core/accounts/people.h"

/* What the provider says of someone. Texts other than the subject may be empty. */
struct identity {
    const char *subject, *label, *full_name, *email, *username;
    bool is_email_verified;
};

struct identity identity_from(struct ctx *c, const json_t *claims);

/* Each sets `person_id` to 0 if there is nobody. */
MUST_USE bool identity_owner(struct ctx *c, const char *subject, int64_t *person_id);
/* Links it to the person, if any, who was imported or invited under its verified email or its username, and has not
 * signed in yet. */
MUST_USE bool identity_adopt(struct ctx *c, const struct identity *identity, int64_t *person_id);

/* Each mails the person. Call them in a transaction. */
MUST_USE bool identity_link(struct ctx *c, const struct identity *identity, int64_t person_id);
MUST_USE bool identity_unlink(struct ctx *c, const struct person *person);
