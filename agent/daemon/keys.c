/* Verbs that publish a user's SSH keys, as a root-owned file that sshd reads. */
#include "agent/daemon/keys.h"

#include "agent/daemon/directory/backend.h"
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "base/file.h"

#include <time.h>

enum { MAX_KEYS = 50, MAX_BLOB_BYTES = 4096 };

/* The line is built from checked parts, so the portal cannot slip in an option or a second line. */
static bool add_line(struct ctx *c, const json_t *key, json_t *lines)
{
    const char *type = j_text(key, "type"), *blob = j_text(key, "blob");
    int64_t expires_at = j_int(key, "expires");

    if (!text_only(type, LOWER DIGITS "-@.", 64) || !text_only(blob, LOWER UPPER DIGITS "+/=", MAX_BLOB_BYTES)
        || !(text_starts(type, "ssh-") || text_starts(type, "ecdsa-") || text_starts(type, "sk-"))
        || strstr(type, "cert"))
        return false;
    const char *options = expires_at ? clock_format(c, expires_at, "expiry-time=\"%Y%m%d%H%M%SZ\" ") : "";
    j_push(lines, text_format(c, "%s%s %s\n", options, type, blob));
    return true;
}

static bool has_line(struct ctx *c, const char *file, const char *line)
{
    return text_starts(file, line) || strstr(file, text_format(c, "\n%s", line));
}

/* OpenSSH before 9.1 passes over a line whose expiry is in UTC, and takes only one in its own time zone. So such a line
 * is followed by this twin, which ends early enough to be late in no zone. NULL if the line needs none. */
static const char *twin_for_old_sshd(struct ctx *c, const char *line)
{
    struct tm time = {0};
    const char *key = strptime(line, "expiry-time=\"%Y%m%d%H%M%SZ\"", &time);

    return key ? CONCAT(c, clock_format(c, timegm(&time) - 12 * HOUR, "expiry-time=\"%Y%m%d%H%M%S\""), key) : NULL;
}

bool key_file_exists(struct ctx *c, const char *name)
{
    return access(text_format(c, "%s/%s", config.key_folder, name), F_OK) == 0;
}

bool key_file_read(struct ctx *c, const char *name, json_t **lines)
{
    struct bytes file = bytes_of("");
    int folder;

    if (!open_root_folder(c, config.key_folder, &folder)
        || !(file_read(c, folder, name, 1 << 20, &file) || recover_from(c, E_NOT_FOUND)))
        return false;
    *lines = j_split(c, file.data, '\n');
    for (size_t i = 0; i < json_array_size(*lines); i++) {
        const char *twin = twin_for_old_sshd(c, json_string_value(json_array_get(*lines, i)));

        if (twin && text_equal(twin, json_string_value(json_array_get(*lines, i + 1))))
            json_array_remove(*lines, i + 1);
    }
    return true;
}

bool keys_are_copied(void)
{
    return account_backend->copy_keys && config.ldap.copies_keys;
}

static bool write_keys(struct ctx *c, const char *name, const json_t *lines, bool may_add, bool *is_complete)
{
    struct buffer file = buffer_new(c);
    struct bytes present = bytes_of("");
    json_t *line;
    int folder;
    size_t i;

    if (!record_lock(c, "keys") || !open_root_folder(c, config.key_folder, &folder)
        || !(file_read(c, folder, name, 1 << 20, &present) || recover_from(c, E_NOT_FOUND)))
        return false;
    *is_complete = true;
    json_array_foreach (lines, i, line) {
        if (may_add || has_line(c, present.data, json_string_value(line)))
            buffer_format(&file, "%s%s", json_string_value(line),
                          or_empty(twin_for_old_sshd(c, json_string_value(line))));
        else
            *is_complete = false;
    }
    /* An import takes a first file to mean that the person's keys are in it. */
    if (!*is_complete && !key_file_exists(c, name))
        return true;
    return file_write_whole(c, folder, name, buffer_bytes(&file), 0644);
}

/* The lock is not held while Slurm or the directory is asked. */
static bool write_locked(struct ctx *c, const char *name, const json_t *lines, bool may_add, bool *is_complete)
{
    struct ctx locked = ctx_child(c);

    return ctx_return(c, &locked, write_keys(&locked, name, lines, may_add, is_complete));
}

/* The file is read under the lock, so the last copy to be written is of the latest file. */
static bool copy_to_directory(struct ctx *c, const char *name, bool may_add)
{
    struct ctx locked = ctx_child(c);
    json_t *lines;

    return ctx_return(c, &locked,
                      record_lock(&locked, "directory-keys") && key_file_read(&locked, name, &lines)
                          && account_backend->copy_keys(&locked, name, lines, may_add));
}

static bool publish(struct ctx *c, struct call *call, bool may_add)
{
    json_t *keys = j_get(call->arguments, "keys"), *key, *lines = j_array(c);
    bool is_copied = keys_are_copied() && !j_bool(call->arguments, "is_file_only");
    bool is_complete = false, is_well_formed = true;
    struct managed_user user;
    const char *name;
    size_t i;

    if (!call_name(c, call, "user", &name) || !managed_ever(c, name))
        return false;
    if (!json_is_array(keys) || json_array_size(keys) > MAX_KEYS)
        return refuse(c, "it needs a list of at most %d keys.", MAX_KEYS);
    json_array_foreach (keys, i, key)
        is_well_formed = add_line(c, key, lines) && is_well_formed;

    /* Revoking comes first, whatever else is refused. */
    if (!write_locked(c, name, lines, false, &is_complete) || (is_copied && !copy_to_directory(c, name, false)))
        return false;
    if (may_add && !is_well_formed)
        return refuse(c, "that is not a plain public key.");
    if (!may_add || !json_array_size(lines) || (is_complete && !is_copied))
        return true;
    return managed_user(c, name, ASK_NOW, &user) && write_locked(c, name, lines, true, &is_complete)
        && (!is_copied || copy_to_directory(c, name, true));
}

bool verb_keys_publish(struct ctx *c, struct call *call)
{
    return publish(c, call, true);
}

bool verb_keys_prune(struct ctx *c, struct call *call)
{
    return publish(c, call, false);
}
