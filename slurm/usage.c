#include "slurm/usage.h"

#include "slurm/rest.h"

#include <sys/param.h>

/* The API calls Slurm's "usage in" figures "requested". -1 if the step has no such figure. */
static int64_t figure_of(const json_t *step, const char *type, const char *name)
{
    json_t *figure;
    size_t i;

    json_array_foreach (j_get(step, "tres.requested.total"), i, figure)
        if (text_equal(j_text(figure, "type"), type) && text_equal(or_empty(j_text(figure, "name")), name))
            return j_int(figure, "count");
    return -1;
}

struct slurm_usage slurm_usage_of(const json_t *item)
{
    struct slurm_usage usage = {0};
    json_t *step;
    size_t i;

    json_array_foreach (j_get(item, "steps"), i, step) {
        int64_t seconds = j_int(step, "time.user.seconds") + j_int(step, "time.system.seconds");
        int64_t microseconds = j_int(step, "time.user.microseconds") + j_int(step, "time.system.microseconds");

        usage.cpu_seconds += seconds;
        usage.cpu_ms += seconds * 1000 + microseconds / 1000;
        usage.peak_memory_bytes = MAX(usage.peak_memory_bytes, figure_of(step, "mem", ""));
        usage.gpu_percent = MAX(usage.gpu_percent, figure_of(step, "gres", "gpuutil"));
        usage.gpu_memory_bytes = MAX(usage.gpu_memory_bytes, figure_of(step, "gres", "gpumem"));
        usage.has_cpu = usage.has_cpu || usage.cpu_ms || figure_of(step, "cpu", "") >= 0;
        usage.has_gpu = usage.has_gpu || figure_of(step, "gres", "gpuutil") >= 0;
        usage.has_open_step = usage.has_open_step || !slurm_number(step, "time.end");
    }
    return usage;
}
