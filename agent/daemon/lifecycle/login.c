/* Looks at what sshd would look at when a user logs in. It changes nothing, and reads no file of theirs. */
#include "agent/daemon/managed.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <pwd.h>
#include <shadow.h>

enum { LOOK_SECONDS = 5 };

static bool look_at_home(struct ctx *c, struct call *call, void *path)
{
    struct stat status;

    alarm(LOOK_SECONDS); /* the file system may hang */
    if (stat(path, &status) != 0) {
        j_set(call->result, "home_error", strerror(errno));
        return true;
    }
    j_set(call->result, "owns_home", (bool)(S_ISDIR(status.st_mode) && status.st_uid == geteuid()));
    j_set(call->result, "home_mode", status.st_mode & 0777);
    return true;
}

static void look_at_keys(struct ctx *c, struct call *call, const char *name)
{
    struct bytes file = bytes_of("");
    struct stat status;
    int folder;

    if (!open_root_folder(c, config.key_folder, &folder)
        || !(file_read(c, folder, name, 1 << 20, &file) || recover_from(c, E_NOT_FOUND)))
        j_set(call->result, "keys_error", recover(c).message);
    else if (fstatat(folder, name, &status, 0) == 0 && (status.st_uid != 0 || (status.st_mode & 0026) != 0004))
        j_set(call->result, "keys_error", "The key file must belong to root, with the mode 644.");
    j_set(call->result, "keys", text_mend(c, file.data, file.size));
}

static bool is_shell(const char *path)
{
    return !*path || (access(path, X_OK) == 0 && !text_ends(path, "/nologin") && !text_ends(path, "/false"));
}

bool verb_user_check_login(struct ctx *c, struct call *call)
{
    const char *name;

    if (!call_name(c, call, "user", &name) || !managed_ever(c, name))
        return false;
    look_at_keys(c, call, name);

    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return true;
    char *home = text_copy(c, entry->pw_dir);
    j_set(call->result, "uid", entry->pw_uid);
    j_set(call->result, "home", home);
    j_set(call->result, "shell", entry->pw_shell);
    j_set(call->result, "has_shell", is_shell(entry->pw_shell));
    if (!is_in_group(name, config.managed_group))
        j_set(call->result, "missing_group", config.managed_group);

    const struct spwd *shadow = getspnam(name);
    j_set(call->result, "is_expired",
          (bool)(shadow && shadow->sp_expire > 0 && shadow->sp_expire <= clock_now() / DAY));
    if (!run_as(c, name, call, look_at_home, home) && recover(c).code)
        j_set(call->result, "home_error", "The file system did not answer");
    return true;
}
