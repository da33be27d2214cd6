#include "fuzz.h"

#include "server/node_checks/readers.h"
#include "server/node_checks/verdicts.h"
#include "server/node_checks/views.h"

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *own = OBJECT(c, {"type", J("a100")}, {"count", J(2)});
    const char *log = text_mend(c, input.data, input.size);
    bool is_whole;
    json_t *results = verdicts_of(c, check_log_read(c, log, &is_whole), OBJECT(c, {"a", J(own)}, {"b", J(own)}));

    results_for_page(c, results);
    bandwidth_chart(c, results, "nccl_pair");
    tables_chart(c, nccl_read(c, log));
}
