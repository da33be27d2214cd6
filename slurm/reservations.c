#include "slurm/reservations.h"

#include "base/process.h"
#include "slurm/commands.h"

#include <time.h>

bool slurm_reservation_ends(struct ctx *c, const struct slurm *slurm, json_t *ends)
{
    json_t *reply, *item;
    size_t i;

    if (!slurm_call(c, slurm, "GET", "slurm/reservations", NULL, &reply))
        return false;
    json_array_foreach (j_get(reply, "reservations"), i, item)
        j_set(ends, or_empty(j_text(item, "name")), slurm_number(item, "end_time"));
    return true;
}

/* In seconds since 1970, which no time zone changes. */
static const char *time_argument(struct ctx *c, const char *key, int64_t at)
{
    return at <= time(NULL) ? CONCAT(c, key, "=now") : text_format(c, "%s=uts%" PRId64, key, at);
}

bool slurm_make_reservation(struct ctx *c, const struct slurm *slurm, const struct slurm_reservation *wanted)
{
    if (slurm_run(c, slurm,
                  ARGV("scontrol", "create", "reservation", CONCAT(c, "ReservationName=", wanted->name),
                       time_argument(c, "StartTime", wanted->starts_at), time_argument(c, "EndTime", wanted->ends_at),
                       CONCAT(c, "Nodes=", wanted->nodes),
                       wanted->account ? CONCAT(c, "Accounts=", wanted->account) : "Users=root",
                       wanted->account ? "Flags=IGNORE_JOBS" : "Flags=MAINT,IGNORE_JOBS",
                       wanted->partition ? CONCAT(c, "PartitionName=", wanted->partition) : NULL),
                  NULL))
        return true;
    if (strstr(c->error.message, "overlap") || strstr(c->error.message, "Invalid")
        || strstr(c->error.message, "Requested node"))
        c->error.code = E_CONFLICT; /* trying again would not help */
    return false;
}

bool slurm_delete_reservation(struct ctx *c, const struct slurm *slurm, const char *name)
{
    if (slurm_run(c, slurm, ARGV("scontrol", "delete", CONCAT(c, "ReservationName=", name)), NULL))
        return true;
    if (!strstr(c->error.message, "in use"))
        return false;
    recover(c);
    return fail(c, E_CONFLICT, "Jobs are running in %s or waiting for it. Cancel them, or let them end first.", name);
}
