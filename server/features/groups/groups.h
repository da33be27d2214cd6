/* Groups, as other features see them. */
#pragma once

#include "server/core/http/route.h"

/* Fails with E_CONFLICT unless the group is set up and has not ended. */
MUST_USE bool groups_check_is_open(struct ctx *c, int64_t id);

extern struct groups_policy {
    bool new_people_need_admin;
} groups_policy;

struct invitation {
    int64_t id, team_id;
    const char *email, *group, *inviter, *inviter_name;
};

/* Each fails with E_NOT_FOUND. The first reads the request's `token`; the second finds one to the actor's address. */
MUST_USE bool invitation_from_link(struct ctx *c, struct request *r, struct invitation *invitation);

json_t *invitation_value(struct ctx *c, const struct invitation *invitation);

/* Uses it up, for someone new. */
MUST_USE bool invitation_use(struct ctx *c, const struct invitation *invitation);

/* Uses up any open invitation of an application's `email` to its `group`, and then sets its `invited_by`. */
MUST_USE bool invitation_use_for_application(struct ctx *c, json_t *application);
/* Deletes any invitation of this person to the group. */
MUST_USE bool invitations_forget(struct ctx *c, int64_t team_id, int64_t person_id);
