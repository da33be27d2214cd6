#include "server/submit/built_in.h"

#include "base/embedded.h"
#include "server/cluster/cluster.h"
#include "slurm/directives.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

extern const struct embedded_file web_templates[];

/* Their ids lie beyond those of saved templates. */
enum { FIRST_ID = 2000000001, CPUS_PER_GPU = 4 };

static const struct {
    const char *name, *file;
} templates[] = {{"torchrun on several nodes", "submit/torchrun.sh"}, {"Ray on several nodes", "submit/ray.sh"}};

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

static int64_t gpus_of(const json_t *node)
{
    int64_t total = 0;
    json_t *each;
    size_t i;

    json_array_foreach (j_get(node, "gpus"), i, each)
        total += j_int(each, "total");
    return total;
}

/* The header asks for all the GPUs of this node. `partition` is NULL for the default. */
static const char *sized_for(struct ctx *c, const char *script, const json_t *node, const char *partition)
{
    int64_t gpus = gpus_of(node), cpus = MIN(CPUS_PER_GPU * MAX(gpus, 1), j_int(node, "cpus"));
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
    json_t *nodes, *partitions, *each, *largest = NULL;
    const char *usual = "";
    int64_t best = -1;
    size_t i;

    if (!cluster_nodes(c, "", &nodes) || !cluster_partitions(c, "", &partitions))
        return false;
    json_array_foreach (partitions, i, each)
        if (j_bool(each, "is_default"))
            usual = j_text(each, "name");
    /* The node with the most GPUs, in the default partition if that has any. */
    json_array_foreach (nodes, i, each) {
        bool is_usual = j_includes(j_get(each, "partitions"), usual);
        int64_t rank = gpus_of(each) ? (is_usual ? INT32_MAX : 1) + gpus_of(each) : is_usual;

        if (rank > best)
            largest = each, best = rank;
    }

    const json_t *own = j_get(largest, "partitions");
    const char *partition = !*usual || j_includes(own, usual) ? NULL : json_string_value(json_array_get(own, 0));
    *row = row_of(c, (size_t)(id - FIRST_ID));
    j_set(*row, "script", largest ? sized_for(c, script, largest, partition) : script);
    return true;
}
