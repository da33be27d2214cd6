/* Fair-share figures, as `sshare -a -l` prints them. They come from /shares, or before v0.0.40 from sshare. */
#pragma once

#include "slurm/rest.h"

enum { SHARES_NONE = -1, SHARES_OF_PARENT = -2 };

/* One association. A figure that Slurm leaves blank is NAN. */
struct share {
    const char *account;
    const char *user, *partition; /* "" in an account's own row */
    const char *parent;           /* the account above an account; "" for the root and for a user */
    int64_t shares, raw_usage;
    double normalized_shares, normalized_usage, effective_usage;
    double factor, level; /* /shares has these only under Fair Tree. The level may be INFINITY. */
    json_t *budgets;      /* GrpTRESMins: a list of tres, limit_minutes and used_seconds */
};

/* An item of a share's `budgets`. */
json_t *share_budget(struct ctx *c, const char *tres, int64_t limit_minutes, double used_seconds);

/* Sends Slurm's reply to the sink as it is. */
MUST_USE bool slurm_stream_shares(struct ctx *c, const struct slurm *slurm, struct sink sink);

/* Reads that reply, in either form, one association at a time. `each` gets a context of its own. */
struct share_reader;
struct share_reader *share_reader_new(struct ctx *c,
                                      bool (*each)(struct ctx *c, const struct share *share, void *state), void *state);
struct sink share_reader_sink(struct share_reader *reader);
/* Fails unless the reply was whole. */
MUST_USE bool share_reader_finish(struct ctx *c, const struct share_reader *reader);
