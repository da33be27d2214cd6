#include "fuzz.h"

#include "server/core/mirror/nodes.h"
#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/submit.h"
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
    struct app_order order;
    json_t *known, *file;
    size_t i;

    require(j_parse(c, bytes_of(cluster), &known));
    const struct dstack_site site = {cluster_nodes_of(c, j_get(known, "nodes")),
                                     cluster_partitions_of(c, j_get(known, "partitions")),
                                     OBJECT(c, {"a100", J(40 << 10)}), input.size % 2 ? "pyxis" : "apptainer",
                                     OBJECT(c, {"corpus", J("/data/corpus")})};
    if (!text_is_utf8(input.data, input.size) || !dstack_is_task(c, input.data) || !dstack_read(c, input.data, &task))
        return;

    json_t *files = dstack_local_files(c, &task);
    json_array_foreach (files, i, file)
        require(!strstr(CONCAT(c, j_text(file, "path"), "/"), "/../"));
    if (task.type != DSTACK_TASK)
        require(!dstack_app(c, &task, &site, &order) || *order.setup);
    else if (dstack_script(c, &task, &site, &script) && !sbatch_read(c, script, &job))
        require(*dstack_retell(c, &task, c->error.message));
}
