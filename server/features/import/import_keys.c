/* Sorts the lines of people's present key files into those that can be adopted and those that cannot. */
#include "server/features/import/import.h"

#include "server/features/keys/keys.h"

enum { MAX_KEYS = 50 }; /* as many as the agent publishes */

/* Dropping an option such as from= or command= would let a key do more than it can today. */
static bool read_line(struct ctx *c, const char *line, struct public_key *key)
{
    const char *data = strstr(line, " AAAA"), *first_space = line + strcspn(line, " \t");

    if (data && data > first_space + strspn(first_space, " \t"))
        return fail(c, E_INVALID, "It has options, which a key in the portal cannot have.");
    return key_parse(c, bytes_of(line), key)
        && (text_starts(line, key->type) || fail(c, E_INVALID, "It does not start with its type, so sshd ignores it."));
}

static bool add_key(struct ctx *c, json_t *keys, const char *line)
{
    struct public_key key;

    if (!*line || *line == '#')
        return true;
    if (!read_line(c, line, &key))
        return false;
    if (json_object_get(keys, key.fingerprint))
        return true;
    if (json_object_size(keys) == MAX_KEYS)
        return fail(c, E_INVALID, "Someone can have at most %d keys.", MAX_KEYS);
    j_set(keys, key.fingerprint,
          OBJECT(c, {"type", J(key.type)}, {"blob", J(key.blob)}, {"bits", J(key.bits)}, {"comment", J(key.comment)}));
    return true;
}

static void add_lines(struct ctx *c, struct import *import, json_t *user, const char *source, const char *text)
{
    int number = 1;

    for (char **line = text_split(c, text, '\n'); *line; line++, number++)
        if (!add_key(c, j_get(user, "keys"), text_trim(c, *line)))
            import_say(&import->notes, "Key not adopted: %s, line %d of %s. %s", j_text(user, "name"), number, source,
                       recover(c).message);
}

static void read_keys_of(struct ctx *c, struct import *import, json_t *user)
{
    json_t *file;
    size_t i;

    j_set(user, "keys", j_object(c));
    json_array_foreach (j_get(user, "key_files"), i, file) {
        if (j_text(file, "cause"))
            import_say(&import->notes, "Keys not adopted: %s, %s. %s", j_text(user, "name"), j_text(file, "path"),
                       j_text(file, "cause"));
        else
            add_lines(c, import, user, j_text(file, "path"), j_text(file, "text"));
    }
    /* The cluster's sshd may never have read them. */
    if (!import->takes_directory_keys && !j_bool(import->site, "copies_keys")) {
        if (json_array_size(j_get(user, "entry.keys")))
            import_say(&import->notes,
                       "Keys not adopted: %s, sshPublicKey in the directory. --directory-keys takes them.",
                       j_text(user, "name"));
        return;
    }
    add_lines(c, import, user, "sshPublicKey in the directory", j_join(c, j_get(user, "entry.keys"), "\n"));
}

/* Once someone has a key file, the portal's list is the truth: reading the old files again would undo a revocation. */
void import_read_keys(struct ctx *c, struct import *import)
{
    const char *name;
    json_t *user;

    json_object_foreach (import->users, name, user) {
        struct ctx step = ctx_child(c);

        if (!j_text(user, "cause") && !j_bool(user, "has_key_file"))
            read_keys_of(&step, import, user);
        ctx_close(&step);
    }
}
