#include "notify/mailprog/spool.h"

#include "base/fetch.h"
#include "base/file.h"
#include "base/log.h"
#include "notify/signature.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>

enum { BATCH_BYTES = 64 * 1024, MAX_EVENT_BYTES = 256 * 1024, TIMEOUT_SECONDS = 20 };

bool spool_add(struct ctx *c, int folder, const json_t *call)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return file_write_whole(c, folder,
                            text_format(c, "%012lld.%09ld-%d.json", (long long)now.tv_sec, now.tv_nsec, getpid()),
                            bytes_of(j_dump(c, call)), 0600);
}

bool spool_lock(int folder)
{
    return flock(folder, LOCK_EX | LOCK_NB) == 0;
}

static int is_event(const struct dirent *entry)
{
    return strspn(entry->d_name, DIGITS) && text_ends(entry->d_name, ".json");
}

static bool list(struct ctx *c, int folder, json_t **names)
{
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, is_event, alphasort);

    *names = j_array(c);
    if (count < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot list the spool");
    for (int i = 0; i < count; i++) {
        j_push(*names, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

static bool post(struct ctx *c, const struct portal_address *portal, json_t *calls)
{
    const char *body = j_dump(c, OBJECT(c, {"calls", J(calls)})), *signature;
    struct buffer received = buffer_new(c);
    int status;

    if (!signature_of(c, portal->secret_file, bytes_of(body), &signature))
        return false;
    const char *headers[] = {text_format(c, SIGNATURE_HEADER ": %s", signature), "Content-Type: application/json",
                             NULL};
    struct fetch request = {"POST",
                            text_format(c, "%s" MAILPROG_PATH, portal->url),
                            .headers = headers,
                            .body = body,
                            .timeout_seconds = TIMEOUT_SECONDS,
                            .direct = true,
                            .sink = sink_into(&received)};
    if (!fetch(c, &request, &status))
        return reword(c, "No answer from %s: %s", portal->url, c->error.message);

    /* A proxy's own page may come with status 200 too. */
    json_t *reply = j_own(c, json_loadb(received.data, received.size, 0, NULL));
    return (status == 200 && j_int(reply, "taken") == (int64_t)json_array_size(calls))
        || fail(c, E_UNAVAILABLE, "%s answered %d. %s", portal->url, status, or_empty(j_text(reply, "error.message")));
}

/* A damaged file is set aside, so that it does not hold up the rest. */
static size_t load(struct ctx *c, int folder, const char *name, json_t *calls)
{
    struct bytes file;
    json_t *call;

    if (file_read(c, folder, name, MAX_EVENT_BYTES, &file) && j_parse(c, file, &call)) {
        j_push(calls, call);
        return file.size;
    }
    log_warning("Setting %s aside as .bad: %s", name, recover(c).message);
    renameat(folder, name, folder, text_format(c, "%s.bad", name));
    return 0;
}

static bool send_batch(struct ctx *c, int folder, const struct portal_address *portal, const json_t *names,
                       size_t *next)
{
    json_t *calls = j_array(c);
    size_t first = *next;

    for (size_t size = 0; *next < json_array_size(names) && size < BATCH_BYTES; ++*next)
        size += load(c, folder, json_string_value(json_array_get(names, *next)), calls);
    if (!post(c, portal, calls))
        return false;
    for (size_t i = first; i < *next; i++) {
        const char *name = json_string_value(json_array_get(names, i));

        if (unlinkat(folder, name, 0) != 0 && faccessat(folder, name, F_OK, 0) == 0)
            return fail(c, E_UNAVAILABLE, "Cannot delete %s from the spool.", name);
    }
    return true;
}

static bool send_all(struct ctx *c, int folder, const struct portal_address *portal, bool *has_more)
{
    json_t *names;

    if (!list(c, folder, &names))
        return false;
    for (size_t next = 0; next < json_array_size(names);) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, send_batch(&step, folder, portal, names, &next)))
            return false;
    }
    /* Whoever added an event meanwhile found the lock taken, and left it to this process. */
    flock(folder, LOCK_UN);
    if (!list(c, folder, &names))
        return false;
    *has_more = json_array_size(names) && spool_lock(folder);
    return true;
}

bool spool_drain(struct ctx *c, int folder, const struct portal_address *portal)
{
    for (bool has_more = true; has_more;) {
        struct ctx step = ctx_child(c);

        if (!ctx_return(c, &step, send_all(&step, folder, portal, &has_more)))
            return false;
    }
    return true;
}
