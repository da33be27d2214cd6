#include "agent/daemon/directory/ids.h"

#include "agent/daemon/directory/backend.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/file.h"

#include <grp.h>
#include <pwd.h>
#include <sys/param.h>

/* Whoever holds an id as a subordinate one, for containers, can become it. Lines read NAME:FIRST:COUNT. */
static bool is_subordinate(struct ctx *c, const char *path, int64_t id)
{
    struct bytes file = bytes_of("");
    int64_t first, count;

    if (!file_read(c, AT_FDCWD, path, 1 << 24, &file))
        return !recover_from(c, E_NOT_FOUND);
    for (char **line = text_split(c, file.data, '\n'); *line; line++) {
        char **parts = text_split(c, *line, ':');

        if (parts[1] && text_to_int(parts[1], &first) && text_to_int(parts[2], &count) && id >= first
            && id - first < count)
            return true;
    }
    return false;
}

/* An adopted id stays taken after its holder has left the directory. */
static bool check_id(struct ctx *c, int64_t id, bool *is_taken)
{
    *is_taken = getpwuid((uid_t)id) || getgrgid((gid_t)id) || is_adopted_uid(c, id) || is_adopted_gid(c, id);
    return *is_taken || !account_backend->holds || account_backend->holds(c, NULL, id, is_taken);
}

/* Ids only rise, so that nobody inherits the files of someone who has left. */
bool ids_take(struct ctx *c, int64_t *id)
{
    bool is_taken = true;

    if (!record_read(c, "counters", "last_id", id))
        return false;
    for (*id = MAX(*id, config.first_id - 1); is_taken;) {
        if (++*id > config.last_id)
            return refuse(c, "the ids from %" PRId64 " to %" PRId64 " are used up.", config.first_id, config.last_id);
        if (!check_id(c, *id, &is_taken))
            return false;
    }
    if (is_subordinate(c, "/etc/subuid", *id) || is_subordinate(c, "/etc/subgid", *id))
        return refuse(c, "its range of ids overlaps one in /etc/subuid or /etc/subgid.");
    return record_write(c, "counters", "last_id", *id);
}
