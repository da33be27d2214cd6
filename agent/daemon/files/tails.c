/* The verb that reads the ends of many small files, such as the logs and results of an array's tasks. */
#include "agent/daemon/files/log.h"
#include "agent/daemon/files/place.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/verbs.h"
#include "agent/frame.h"
#include "base/clock.h"

#include <limits.h>
#include <sys/param.h>

enum { MOST_TAIL_BYTES = 64 * 1024, MOST_SENT_BYTES = 4 << 20, WORK_MS = 2000, HUNG_SECONDS = 7 };

static bool add_tail(struct ctx *c, const char *path, int64_t limit, struct buffer *out)
{
    struct stat status = {0};
    int fd = -1;

    if (!open_log(c, path, &fd, &status))
        return false;
    char *data = NEW(c, char, limit);
    ssize_t size = pread(fd, data, (size_t)limit, MAX(status.st_size - limit, 0));
    if (size < 0)
        return fail_on(c, "read", path);
    buffer_add_bytes(out, data, (size_t)size);
    return true;
}

/* How many bytes it added to `out`; or null for a file that does not exist, or why it cannot be read. */
static json_t *read_one(struct ctx *c, const char *path, int64_t limit, struct buffer *out)
{
    struct ctx step = ctx_child(c); /* so that the file closes now */
    size_t before = out->size;

    if (ctx_return(c, &step, add_tail(&step, path, limit, out)))
        return j_own(c, J((int64_t)(out->size - before)));
    return recover_from(c, E_NOT_FOUND) ? json_null() : j_own(c, J(recover(c).message));
}

/* It always answers for the first path, and for as many more as its time and one frame allow. */
static bool read_as_user(struct ctx *c, struct call *call, void *state)
{
    int64_t limit = j_int(call->arguments, "limit"), deadline_ms = clock_monotonic_ms() + WORK_MS;
    json_t *outcomes = j_array(c), *each;
    struct buffer data = buffer_new(c);
    size_t i, result_bytes = 0;

    if (limit < 1 || limit > MOST_TAIL_BYTES)
        return refuse(c, "it needs a limit of at most %d bytes.", MOST_TAIL_BYTES);
    json_array_foreach (j_get(call->arguments, "paths"), i, each) {
        const char *path = json_string_value(each);

        if (!text_starts(path, "/") || strlen(path) >= PATH_MAX)
            return refuse(c, "each path must be absolute, and shorter than %d bytes.", PATH_MAX);
        json_t *outcome = read_one(c, path, limit, &data);
        j_push(outcomes, outcome);
        result_bytes += strlen(j_dump(c, outcome)) + 1;
        if (result_bytes > FRAME_MAX_BYTES / 2 || data.size >= MOST_SENT_BYTES || clock_monotonic_ms() > deadline_ms)
            break;
    }
    j_set(call->result, "outcomes", outcomes);
    return call_sink(call).write(c, call, buffer_bytes(&data));
}

bool verb_files_tails(struct ctx *c, struct call *call)
{
    struct managed_user user;
    const char *name;

    return call_name(c, call, "user", &name) && managed_user(c, name, ASK_EACH_MINUTE, &user)
        && run_as_within(c, name, HUNG_SECONDS, call, read_as_user, NULL);
}
