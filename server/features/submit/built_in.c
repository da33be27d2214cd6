#include "server/features/submit/built_in.h"

#include "base/embedded.h"
#include "server/core/mirror/nodes.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

extern const struct embedded_file web_templates[];

/* Their ids lie beyond those of saved templates. */
enum { FIRST_ID = 2000000001, CPUS_PER_GPU = 4 };

static const struct {
    const char *name, *file;
    int64_t most_gpus; /* on each node */
} templates[] = {
    {"torchrun on several nodes", "submit/torchrun.sh", INT64_MAX},
    {"Ray on several nodes", "submit/ray.sh", INT64_MAX},
    {"Checkpoint and requeue", "submit/checkpoint.sh", 1},
};

const char *built_in_script(const char *file)
{
    for (const struct embedded_file *each = web_templates; each->name; each++)
        if (text_equal(each->name, file))
            return each->content.data;
    abort();
}

static json_t *row_of(struct ctx *c, size_t index)
{
    return OBJECT(c, {"id", J(FIRST_ID + index)}, {"name", J(templates[index].name)}, {"scope", J("site")},
                  {"group", json_null()}, {"author", json_null()}, {"saved_at", json_null()}, {"can_change", J(NO)});
}

void built_in_list(struct ctx *c, json_t *rows)
{
    for (size_t index = 0; index < COUNT(templates); index++) {
        bool is_taken = false;
        json_t *row;
        size_t i;

        json_array_foreach (rows, i, row)
            is_taken |=
                text_equal(j_text(row, "scope"), "site") && strcasecmp(j_text(row, "name"), templates[index].name) == 0;
        if (!is_taken)
            j_push(rows, row_of(c, index));
    }
}

bool built_in_has(int64_t id)
{
    return id >= FIRST_ID && id < FIRST_ID + (int64_t)COUNT(templates);
}

/* The header asks for all the GPUs of this node, up to `most_gpus`. `partition` is NULL for the default. */
static const char *sized_for(struct ctx *c, const char *script, const struct cluster_node *node, int64_t most_gpus,
                             const char *partition)
{
    int64_t gpus = MIN(node_gpu_count(node, ""), most_gpus), cpus = MIN(CPUS_PER_GPU * MAX(gpus, 1), node->cpus);
    struct buffer sized = buffer_new(c);

    for (char **line = text_split(c, script, '\n'); line[1]; line++) {
        if (partition && text_starts(*line, "#SBATCH --nodes="))
            buffer_add(&sized, directives_write(c, "partition", partition));
        if (text_starts(*line, "#SBATCH --cpus-per-task="))
            buffer_format(&sized, "#SBATCH --cpus-per-task=%" PRId64 "\n", cpus);
        else if (!text_starts(*line, "#SBATCH --gpus-per-node="))
            buffer_format(&sized, "%s\n", *line);
        else if (gpus)
            buffer_format(&sized, "#SBATCH --gpus-per-node=%" PRId64 "\n", gpus);
    }
    return sized.data;
}

bool built_in_find(struct ctx *c, int64_t id, json_t **row)
{
    const char *script = built_in_script(templates[id - FIRST_ID].file);
    const struct cluster_node *largest = NULL;
    struct cluster_partitions partitions;
    struct cluster_nodes nodes;
    int64_t best = -1;

    if (!cluster_nodes(c, "", &nodes) || !cluster_partitions(c, "", &partitions))
        return false;

    /* The node with the most GPUs, in the default partition if that has any. */
    const char *usual = default_partition(partitions) ? default_partition(partitions)->name : "";
    EACH (node, nodes) {
        bool is_usual = j_includes(node->partitions, usual);
        int64_t gpus = node_gpu_count(node, ""), rank = gpus ? (is_usual ? INT32_MAX : 1) + gpus : is_usual;

        if (rank > best)
            largest = node, best = rank;
    }

    const json_t *own = largest ? largest->partitions : NULL;
    const char *partition = !*usual || j_includes(own, usual) ? NULL : json_string_value(json_array_get(own, 0));
    *row = row_of(c, (size_t)(id - FIRST_ID));
    j_set(*row, "script",
          largest ? sized_for(c, script, largest, templates[id - FIRST_ID].most_gpus, partition) : script);
    return true;
}
