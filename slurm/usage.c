#include "slurm/usage.h"

#include <sys/param.h>

/* The API calls Slurm's "usage in" figures "requested". */
static int64_t memory_of(const json_t *step)
{
    json_t *figure;
    size_t i;

    json_array_foreach (j_get(step, "tres.requested.total"), i, figure)
        if (text_equal(j_text(figure, "type"), "mem"))
            return j_int(figure, "count");
    return 0;
}

struct slurm_usage slurm_usage_of(const json_t *item)
{
    struct slurm_usage usage = {0};
    json_t *step;
    size_t i;

    json_array_foreach (j_get(item, "steps"), i, step) {
        usage.cpu_seconds += j_int(step, "time.user.seconds") + j_int(step, "time.system.seconds");
        usage.peak_memory_bytes = MAX(usage.peak_memory_bytes, memory_of(step));
    }
    return usage;
}
