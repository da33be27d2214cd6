/* A user of the cluster: where they can be reached, and what they have chosen to hear of. */
#pragma once

#include "base/json.h"

#define EVENT_CHOICES "start end failure requeue time_limit"
#define CHANNEL_CHOICES "email slack group_channel"

struct choices {
    const char *events, *channels; /* some of the words above */
    int64_t min_run_seconds;       /* for the end of a job that did not fail */
    bool has_log;
};

struct owner {
    int64_t id; /* 0: the portal does not know this user, and all below is empty */
    const char *username;
    const char *mailto, *slack; /* their own destinations; NULL without one */
    bool is_unsubscribed;
    bool has_chosen; /* or else `choices` holds the defaults */
    struct choices choices;
};

MUST_USE bool owner_get(struct ctx *c, int64_t person_id, struct owner *owner);
/* By their name on the cluster. Not knowing them is no failure. */
MUST_USE bool owner_named(struct ctx *c, const char *username, struct owner *owner);
bool owner_has_destination(const struct owner *owner, const char *destination);
/* Those of their own destinations that they have chosen; possibly none. */
json_t *owner_destinations(struct ctx *c, const struct owner *owner);

/* Saves the actor's choices. Choosing the channels anew, with email, undoes an unsubscription. */
MUST_USE bool choices_save(struct ctx *c, const struct choices *choices, bool has_chosen_channels);
