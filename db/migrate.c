#include "db/db.h"

#include "base/log.h"

#include <unistd.h>

static bool read_version(struct ctx *c, int64_t *version)
{
    return db_one(c, "SELECT user_version FROM pragma_user_version", IN(), OUT(version));
}

static bool apply(struct ctx *c, const struct embedded_file *script, int64_t number)
{
    int64_t version;

    if (!text_starts(script->name, text_format(c, "%04" PRId64 "_", number)))
        return fail(c, E_INTERNAL, "The migration %s is out of sequence.", script->name);
    if (!read_version(c, &version))
        return false;
    return version >= number /* another process was quicker */
        || (db_script(c, script->content.data)
            && db_script(c, text_format(c, "PRAGMA user_version = %" PRId64, number)));
}

static bool save_copy(struct ctx *c, const char *path, int64_t next_version)
{
    const char *copy = text_format(c, "%s.before-%04" PRId64, path, next_version);

    log_info("Saving the database as %s before upgrading it", copy);
    unlink(copy);
    return db_run(c, "VACUUM INTO ?", IN(copy));
}

bool db_migrate(struct ctx *c, const char *path, const struct embedded_file *scripts, bool copy_first)
{
    int64_t version, newest = 0;

    while (scripts[newest].name)
        newest++;
    if (!read_version(c, &version))
        return false;
    if (version > newest)
        return fail(c, E_CONFLICT,
                    "%s was written by a newer Gatehouse (format %" PRId64 "; this one knows up to %" PRId64 ").", path,
                    version, newest);
    if (copy_first && version > 0 && version < newest && !save_copy(c, path, version + 1))
        return false;
    for (; version < newest; version++)
        if (!(tx_begin(c) && tx_end(c, apply(c, &scripts[version], version + 1))))
            return reword(c, "%s: %s failed: %s", path, scripts[version].name, c->error.message);
    return true;
}

bool db_is_current(struct ctx *c, const struct embedded_file *scripts, bool *is_current)
{
    int64_t version, newest = 0;

    while (scripts[newest].name)
        newest++;
    if (!read_version(c, &version))
        return false;
    *is_current = version >= newest;
    return true;
}
