/* The second factor: an authenticator app, and recovery codes for when it is lost. Each change mails its owner. */
#pragma once

#include "server/core/accounts/people.h"

MUST_USE bool factor_is_on(struct ctx *c, int64_t person_id, bool *is_on);

/* Uses up the app's code or the recovery code in the field "code". Call it outside a transaction, or a wrong one would
 * not count against the limit. */
MUST_USE bool factor_take_code(struct ctx *c, struct request *r, int64_t person_id);

/* These are for the actor, in a transaction. `codes` are the new recovery codes, which cannot be shown again.
 * Turning it on needs the secret's present code in the field "code". */
MUST_USE bool factor_turn_on(struct ctx *c, struct request *r, const char *secret, json_t **codes);
MUST_USE bool factor_renew_codes(struct ctx *c, json_t **codes);
MUST_USE bool factor_turn_off(struct ctx *c);

/* Takes it away from someone who has lost it, and signs them out everywhere. E_CONFLICT if they have none. */
MUST_USE bool factor_reset(struct ctx *c, const struct person *person);

extern bool admins_need_second_factor;
