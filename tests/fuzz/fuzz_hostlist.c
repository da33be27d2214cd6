#include "fuzz.h"

#include "base/hostlist.h"

void fuzz(struct ctx *c, struct bytes input)
{
    require(json_array_size(hostlist_expand(c, input.data)) <= 10000);
}
