/* People's SSH keys. */
#pragma once

#include "db/task.h"
#include "server/http/route.h"
#include "server/keys/key_parse.h"

/* Where people log in: [ssh] host, or else the portal's own name, and [ssh] port. */
const char *keys_login_host(struct ctx *c);
int64_t keys_login_port(void);

/* Reads the field "key" or the upload "file", and blames "key". */
MUST_USE bool input_key(struct request *r, struct public_key *key);

/* Limits how often the actor adds a key, since each sends a mail. */
MUST_USE bool keys_count_addition(struct ctx *c);
/* Stores a key; `expires_at` may be 0. If its owner has an account, a task publishes it and they are emailed.
 * A key that they have already is E_CONFLICT. */
MUST_USE bool keys_add(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id);
/* Removes one of the actor's keys. */
MUST_USE bool keys_remove(struct ctx *c, int64_t id);

/* Queues the tasks that make their published keys match the database: none unless they are active or being set up.
 * Call it in the transaction that changes their keys or their state. */
MUST_USE bool keys_republish(struct ctx *c, int64_t person_id);
/* Has the agent make the person's key file match the database. */
MUST_USE bool keys_publish(struct ctx *c, int64_t person_id);
extern const struct task_kind publish_keys_task, revoke_keys_task;
