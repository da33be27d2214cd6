/* The read that efficiency needs: finished runs with their steps. It gives no script. */
#include "agent/daemon/operator.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "slurm/job.h"

enum { TIMEOUT_SECONDS = 60 };

static bool stream_steps(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    const char *path = slurm_steps_path(c, slurm, j_int(call->arguments, "from"), j_int(call->arguments, "to"));

    return slurm_stream(c, slurm, path, TIMEOUT_SECONDS, call_sink(call));
}

bool verb_usage_steps(struct ctx *c, struct call *call)
{
    int64_t from = j_int(call->arguments, "from"), to = j_int(call->arguments, "to");

    return ((from > 0 && to > from && to - from <= DAY) || refuse(c, "steps are read at most a day at a time."))
        && as_operator(c, call, stream_steps);
}
