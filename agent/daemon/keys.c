/* The verb that publishes a user's SSH keys, as a root-owned file that sshd reads. */
#include "agent/daemon/managed.h"
#include "agent/daemon/record.h"
#include "agent/daemon/settings.h"
#include "base/clock.h"
#include "base/file.h"

enum { MAX_KEYS = 50, MAX_BLOB_BYTES = 4096 };

/* The line is built from checked parts, so the portal cannot slip in an option or a second line. */
static bool format_line(struct ctx *c, const json_t *key, const char **line)
{
    const char *type = j_text(key, "type"), *blob = j_text(key, "blob");
    int64_t expires_at = j_int(key, "expires");

    if (!text_only(type, LOWER DIGITS "-@.", 64) || !text_only(blob, LOWER UPPER DIGITS "+/=", MAX_BLOB_BYTES)
        || !(text_starts(type, "ssh-") || text_starts(type, "ecdsa-") || text_starts(type, "sk-"))
        || strstr(type, "cert"))
        return refuse(c, "that is not a plain public key.");
    *line = expires_at
              ? text_format(c, "expiry-time=\"%s\" %s %s\n", clock_format(c, expires_at, "%Y%m%d%H%M%SZ"), type, blob)
              : text_format(c, "%s %s\n", type, blob);
    return true;
}

static bool has_line(struct ctx *c, const char *file, const char *line)
{
    return text_starts(file, line) || strstr(file, text_format(c, "\n%s", line));
}

static bool publish_keys(struct ctx *c, struct call *call)
{
    json_t *keys = j_get(call->arguments, "keys"), *key;
    struct buffer wanted = buffer_new(c), kept = buffer_new(c);
    struct bytes present = bytes_of("");
    struct managed_user user;
    const char *name, *line;
    int64_t recorded;
    int folder;
    size_t i;

    if (!call_name(c, call, "user", &name) || !record_read(c, "users", name, &recorded))
        return false;
    if (!recorded)
        return refuse(c, "it does not manage the user %s.", name);
    if (!json_is_array(keys) || json_array_size(keys) > MAX_KEYS)
        return refuse(c, "it needs a list of at most %d keys.", MAX_KEYS);
    if (!open_root_folder(c, config.key_folder, &folder)
        || !(file_read(c, folder, name, 1 << 20, &present) || recover_from(c, E_NOT_FOUND)))
        return false;
    json_array_foreach (keys, i, key) {
        if (!format_line(c, key, &line))
            return false;
        buffer_add(&wanted, line);
        buffer_add(&kept, has_line(c, present.data, line) ? line : "");
    }
    /* Revoking comes first and is always allowed, even when adding is refused or Slurm is slow. */
    return file_replace(c, folder, name, buffer_bytes(&kept), 0644)
        && (kept.size == wanted.size
            || (managed_user(c, name, &user) && file_replace(c, folder, name, buffer_bytes(&wanted), 0644)));
}

const struct verb key_verbs[] = {
    {"keys.publish", publish_keys, "keys"},
    {0},
};
