/* People's SSH keys. */
#pragma once

#include "db/task.h"
#include "server/core/accounts/people.h"

struct public_key {
    const char *type, *blob; /* as in authorized_keys */
    const char *comment;     /* one line, possibly empty */
    const char *fingerprint; /* as ssh-keygen -l prints it */
    int64_t bits;
};

/* Where people log in: [ssh] host, or else the portal's own name, and [ssh] port. */
const char *keys_login_host(struct ctx *c);
int64_t keys_login_port(void);

/* Reads the field "key" or the upload "file", and blames "key". */
MUST_USE bool input_key(struct request *r, struct public_key *key);

/* Stores a key; `expires_at` may be 0. If its owner has an account, a task publishes it and they are emailed.
 * A key that they have already is E_CONFLICT. */
MUST_USE bool keys_add(struct ctx *c, int64_t person_id, const struct public_key *key, int64_t expires_at, int64_t *id);

/* Has the agent make the person's key file match the database. */
MUST_USE bool keys_publish(struct ctx *c, int64_t person_id);

/* Anything else is E_INVALID, with the cause. The message never quotes the input. */
MUST_USE bool key_parse(struct ctx *c, struct bytes input, struct public_key *key);

/* Stores a key that the person has on the cluster already, unless the portal has it. Nothing is queued or sent. */
MUST_USE bool keys_adopt(struct ctx *c, const struct person *owner, const struct public_key *key);

extern const struct scope keys_scope;
/* For taking access away, which must wait behind nothing else. */
extern const struct task_lane revoke_lane;

/* Queues the tasks that make their published keys match the database: none unless they are active or being set up.
 * Call it in the transaction that changes their keys or their state. */
MUST_USE bool keys_republish(struct ctx *c, int64_t person_id);

/* Ends the SSH sessions of someone who is shut out. */
extern const struct task_kind end_sessions_task;
