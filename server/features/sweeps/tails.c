#include "server/features/sweeps/tails.h"

#include "agent/client.h"
#include "agent/frame.h"
#include "base/clock.h"

#include <limits.h>

enum { PATIENCE_MS = 20000, MOST_PATHS_BYTES = FRAME_MAX_BYTES * 3 / 4 };

static json_t *paths_for_one_call(struct ctx *c, struct tail **wanted)
{
    json_t *paths = j_array(c);

    for (size_t size = 0; *wanted && size < MOST_PATHS_BYTES; wanted++) {
        json_t *path = j_own(c, J((*wanted)->path));

        j_push(paths, path);
        size += strlen(j_dump(c, path)) + 1;
    }
    return paths;
}

/* `wanted` ends with NULL. The agent answers for the first `*done` of them. */
static bool read_some(struct ctx *c, struct tail **wanted, int64_t limit_bytes, size_t *done)
{
    json_t *paths = paths_for_one_call(c, wanted), *result, *outcome;
    struct buffer data = buffer_new(c);
    size_t offset = 0, i;

    if (!agent_stream_files(c, "files.tails",
                            OBJECT(c, {"user", J(c->actor.name)}, {"paths", J(paths)}, {"limit", J(limit_bytes)}),
                            sink_into(&data), &result))
        return false;
    json_array_foreach (j_get(result, "outcomes"), i, outcome) {
        size_t size = (size_t)json_integer_value(outcome);

        if (!wanted[i] || size > data.size - offset)
            return fail(c, E_INTERNAL, "The agent's answer to files.tails does not fit the call.");
        if (json_is_integer(outcome))
            wanted[i]->data = (struct bytes){text_from(c, data.data + offset, size), size};
        wanted[i]->problem = json_string_value(outcome);
        offset += size;
    }
    *done = i;
    return true;
}

bool tails_read(struct ctx *c, struct tail *tails, size_t count, int64_t limit_bytes)
{
    int64_t deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
    struct tail **wanted = NEW(c, struct tail *, count + 1), **last = wanted;

    for (struct tail *tail = tails; tail < tails + count; tail++)
        if (text_starts(tail->path, "/") && strlen(tail->path) < PATH_MAX)
            *last++ = tail;
    for (size_t done = 0; *wanted; wanted += done) {
        if (clock_monotonic_ms() > deadline_ms)
            return fail(c, E_UNAVAILABLE, "The file system is slow to answer. Try again in a moment.");
        if (!read_some(c, wanted, limit_bytes, &done))
            return false;
    }
    return true;
}
