#include "fuzz.h"

#include "slurm/tres.h"

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *list;

    tres_from_text(c, input.data);
    j_dump(c, tres_node_gpus(c, input.data, input.data + input.size / 2));
    if (j_parse(c, input, &list))
        tres_from_list(c, list);
}
