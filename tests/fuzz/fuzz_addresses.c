#include "fuzz.h"

#include "server/features/groups/addresses.h"

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *addresses, *again;

    if (!addresses_parse(c, text_mend(c, input.data, input.size), &addresses) || !json_array_size(addresses))
        return;
    require(!strpbrk(j_join(c, addresses, ""), "<> \r\n"));
    require(addresses_parse(c, j_join(c, addresses, "\n"), &again) && json_equal(addresses, again));
}
