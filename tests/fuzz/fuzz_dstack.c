#include "fuzz.h"

#include "server/submit/dstack/dstack.h"
#include "slurm/sbatch.h"

void fuzz(struct ctx *c, struct bytes input)
{
    static const char nodes[] =
        "[{\"cpus\": 64, \"memory_bytes\": 549755813888, \"partitions\": [\"main\"],"
        " \"gpus\": [{\"type\": \"a100_80gb\", \"total\": 8}, {\"type\": \"\", \"total\": 2}]}]";
    struct dstack_site site = {.containers = input.size % 2 ? "apptainer" : "pyxis"};
    struct dstack_task task;
    struct sbatch_job job;
    const char *script;

    require(j_parse(c, bytes_of(nodes), &site.nodes));
    dstack_is_task(c, input.data);
    if (!text_is_utf8(input.data, input.size) || !dstack_read(c, input.data, &task)
        || !dstack_script(c, &task, &site, &script))
        return;
    /* Whatever the task holds, the header is sound and no text of the task's becomes an option. */
    require(sbatch_read(c, script, &job));
    require(j_int(job.options, "nodes") == task.nodes && json_object_size(job.lines) <= 12);
}
