#include "fuzz.h"

#include "server/features/import/roster.h"

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *people;

    if (roster_parse(c, input, &people))
        require(json_is_object(people) && j_dump(c, people));
}
