/* Finds what takes up a home or a folder, with the rights of the user who asks. */
#include "agent/daemon/managed.h"
#include "agent/daemon/storage/work.h"
#include "base/clock.h"

#include <fts.h>
#include <sys/param.h>

enum { SCAN_MS = 60 * 1000, PULSE_ENTRIES = 200, DEEPEST_LEVEL = 2, MAX_ENTRIES = 20, BLOCK_BYTES = 512 };

/* Keeps the list in order, largest first. */
static void consider(struct ctx *c, json_t *largest, const char *path, int64_t bytes, bool is_folder)
{
    size_t place = json_array_size(largest);

    while (place > 0 && j_int(json_array_get(largest, place - 1), "size_bytes") < bytes)
        place--;
    if (!bytes || place == MAX_ENTRIES)
        return;

    struct ctx step = ctx_child(c);
    json_array_insert(largest, place,
                      OBJECT(&step, {"path", J(path)}, {"size_bytes", J(bytes)}, {"is_folder", J(is_folder)}));
    ctx_close(&step);
    json_array_remove(largest, MAX_ENTRIES);
}

/* A directory's total is whole when it is met for the second time. */
static void count_entry(struct ctx *c, FTSENT *entry, size_t prefix_size, json_t *largest)
{
    bool is_folder = entry->fts_info == FTS_DP;

    if (entry->fts_level == 0 || (!is_folder && entry->fts_info != FTS_F))
        return;
    entry->fts_number +=
        entry->fts_statp->st_blocks * BLOCK_BYTES / (is_folder ? 1 : (long)MAX(entry->fts_statp->st_nlink, 1));
    entry->fts_parent->fts_number += entry->fts_number;
    if (entry->fts_level <= (is_folder ? DEEPEST_LEVEL : 1))
        consider(c, largest, entry->fts_path + prefix_size, entry->fts_number, is_folder);
}

static bool walk(struct ctx *c, struct call *call, void *state)
{
    const struct space *space = state;
    FTS *tree = fts_open((char *[]){text_copy(c, space->path), NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    int64_t deadline_ms = clock_monotonic_ms() + SCAN_MS, seen = 0;
    json_t *largest = j_array(c);
    bool ok = true, is_late = false, is_partial = false;

    if (!tree)
        return fail_errno(c, E_UNAVAILABLE, "Cannot open %s", space->path);
    for (FTSENT *entry; ok && (entry = fts_read(tree));) {
        is_late = is_late || clock_monotonic_ms() > deadline_ms;
        is_partial = is_partial || is_late || entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR;
        if (is_late && entry->fts_info == FTS_D)
            fts_set(tree, entry, FTS_SKIP);
        count_entry(c, entry, strlen(space->path) + 1, largest);
        ok = ++seen % PULSE_ENTRIES || volume_pulse(c);
    }
    fts_close(tree);
    j_set(call->result, "largest", largest);
    j_set(call->result, "is_partial", is_partial);
    return ok;
}

bool space_scan(struct ctx *c, struct call *call, void *state)
{
    struct managed_user user;
    const char *name;

    return space_check_is_managed(c, state) && call_name(c, call, "user", &name)
        && managed_user(c, name, ASK_EACH_MINUTE, &user) && space_check_is_directory(c, state)
        && run_as(c, name, call, walk, state);
}
