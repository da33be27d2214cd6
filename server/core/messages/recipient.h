/* A person: where they can be reached, and what they have chosen to hear of. */
#pragma once

#include "base/json.h"

#define EVENT_CHOICES "start end failure requeue time_limit"
#define CHANNEL_CHOICES "email slack group_channel"

struct choices {
    const char *events, *channels; /* some of the words above */
    int64_t min_run_seconds;       /* for the end of a job that did not fail */
    bool has_log;
};

struct recipient {
    int64_t id; /* 0: the portal does not know this user, and all below is empty */
    const char *username, *email;
    const char *mailto, *slack; /* their own destinations; NULL without one */
    bool is_unsubscribed;
    bool has_chosen; /* or else `choices` holds the defaults */
    struct choices choices;
};

MUST_USE bool recipient_get(struct ctx *c, int64_t person_id, struct recipient *owner);
/* By their name on the cluster. Not knowing them is no failure. */
MUST_USE bool recipient_named(struct ctx *c, const char *username, struct recipient *owner);
bool recipient_has_destination(const struct recipient *owner, const char *destination);
/* Those of their own destinations that they have chosen; possibly none. */
json_t *recipient_destinations(struct ctx *c, const struct recipient *owner);

/* Saves the actor's choices. Choosing the channels anew, with email, undoes an unsubscription. */
MUST_USE bool choices_save(struct ctx *c, const struct choices *choices, bool has_chosen_channels);

/* Where to tell someone what must not be lost: their chosen channels, or else their email. */
json_t *recipient_last_resort(struct ctx *c, const struct recipient *owner);

/* Links a Slack member to a person, in place of any other link of either. NULL unlinks. */
MUST_USE bool recipient_set_slack(struct ctx *c, int64_t person_id, const char *member_id);
/* Stops or resumes job mail to the address that has this token. An unknown token is E_NOT_FOUND. */
MUST_USE bool subscription_set_stopped(struct ctx *c, const char *token, bool is_stopped);
