#include "agent/listing.h"

#include "agent/client.h"
#include "slurm/splitter.h"

bool listing_read(struct ctx *c, const char *verb, json_t *arguments, const char *key, item_reader *each, void *state,
                  json_t **result)
{
    struct splitter *splitter = splitter_new(c, key, each, state);

    return agent_stream(c, verb, arguments, splitter_sink(splitter), result) && splitter_finish(c, splitter);
}
