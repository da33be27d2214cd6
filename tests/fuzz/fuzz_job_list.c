#include "fuzz.h"

#include "slurm/job.h"
#include "slurm/splitter.h"

static bool read_job(struct ctx *c, json_t *item, void *state)
{
    const struct slurm_job jobs[] = {slurm_job_from_controller(c, item), slurm_job_from_accounting(c, item)};

    for (size_t i = 0; i < COUNT(jobs); i++) {
        require(*jobs[i].output_path == '/' || *jobs[i].folder != '/');
        require(slurm_count_tasks(jobs[i].tasks) >= slurm_has_task(jobs[i].tasks, 3));
    }
    return true;
}

void fuzz(struct ctx *c, struct bytes input)
{
    struct splitter *splitter = splitter_new(c, "jobs", read_job, NULL);
    struct sink sink = splitter_sink(splitter);
    size_t half = input.size / 2;

    if (sink.write(c, sink.state, (struct bytes){input.data, half})
        && sink.write(c, sink.state, (struct bytes){input.data + half, input.size - half})
        && splitter_finish(c, splitter))
        require(memchr(input.data, '[', input.size));
}
