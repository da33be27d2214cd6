#include "fuzz.h"

#include "server/features/node_checks/readers.h"

void fuzz(struct ctx *c, struct bytes input)
{
    bool is_whole;

    j_dump(c, nccl_read(c, input.data));
    j_dump(c, nvidia_smi_read(c, input.data));
    j_dump(c, check_log_read(c, input.data, &is_whole));
    require(rping_read(input.data) >= 0);
}
