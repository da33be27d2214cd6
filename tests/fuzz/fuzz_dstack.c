#include "fuzz.h"

#include "server/core/mirror/nodes.h"
#include "server/features/submit/dstack/dstack.h"
#include "slurm/sbatch.h"

void fuzz(struct ctx *c, struct bytes input)
{
    static const char cluster[] =
        "{\"partitions\": [{\"name\": \"main\", \"is_default\": true}], \"nodes\": [{\"name\": \"gpu1\", \"cpus\": 64,"
        " \"memory_bytes\": 512000000000, \"partitions\": [\"main\"], \"gpus\": [{\"type\": \"a100\","
        " \"total\": 8}]}]}";
    struct dstack_task task;
    struct sbatch_job job;
    const char *script;
    json_t *known;

    require(j_parse(c, bytes_of(cluster), &known));
    const struct dstack_site site = {cluster_nodes_of(c, j_get(known, "nodes")),
                                     cluster_partitions_of(c, j_get(known, "partitions")),
                                     OBJECT(c, {"a100", J(40 << 10)}), input.size % 2 ? "pyxis" : "apptainer"};
    if (!text_is_utf8(input.data, input.size) || !dstack_is_task(c, input.data) || !dstack_read(c, input.data, &task)
        || !dstack_script(c, &task, &site, &script))
        return;
    if (!sbatch_read(c, script, &job))
        require(*dstack_retell(c, &task, c->error.message));
}
