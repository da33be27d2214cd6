/* Ends a suspended person's SSH sessions here, and lists them for the other login nodes. */
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "agent/logins.h"
#include "base/file.h"

#include <errno.h>

bool verb_user_end_sessions(struct ctx *c, struct call *call)
{
    const char *name, *path = text_format(c, "%s/" SUSPENDED_FOLDER, config.key_folder);
    int64_t uid;
    int folder;

    if (!call_name(c, call, "user", &name) || !managed_ever(c, name) || !record_read(c, "users", name, &uid)
        || !open_root_folder(c, config.key_folder, &folder) || !file_make_folder(c, path, 0755)
        || !open_root_folder(c, path, &folder))
        return false;
    if (!j_bool(call->arguments, "is_blocked") || is_exempt(c, name))
        return unlinkat(folder, name, 0) == 0 || errno == ENOENT
            || fail_errno(c, E_UNAVAILABLE, "The agent cannot remove %s/%s", path, name);
    return file_write_whole(c, folder, name, bytes_of(text_format(c, "%" PRId64 "\n", uid)), 0644)
        && logins_end(c, name, (uid_t)uid);
}
