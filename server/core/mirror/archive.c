#include "server/core/mirror/archive.h"

#include "base/file.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/mirror/settings.h"
#include "server/core/portal/portal.h"

#include <fcntl.h>
#include <unistd.h>

/* A mirror of the same lineage that is behind the copy is an old file that someone has put back. */
static bool check_is_ahead(struct ctx *c, bool *is_ahead)
{
    return db_one(c,
                  "SELECT NOT EXISTS (SELECT 1 FROM archive_state, mirror.usage_state"
                  " WHERE archive_state.lineage <> usage_state.lineage OR stamp > (SELECT coalesce(max(stamp), 0)"
                  " FROM mirror.changed_day))",
                  IN(), OUT(is_ahead));
}

/* The mirror's writers do not wait for the disk. After a power cut it must not be behind the copy. */
static bool sync_mirror(struct ctx *c)
{
    int log = file_own(c, open(CONCAT(c, portal.mirror_path, "-wal"), O_RDONLY | O_CLOEXEC));

    return log < 0 || fdatasync(log) == 0 || fail_errno(c, E_UNAVAILABLE, "Cannot sync %s", portal.mirror_path);
}

static bool save(struct ctx *c)
{
    bool is_ahead;

    return check_is_ahead(c, &is_ahead)
        && (!is_ahead || (portal_run_script(c, "core/mirror/archive_save.sql") && sync_mirror(c)));
}

bool archive_save(struct ctx *c)
{
    return tx_begin(c) && tx_end(c, save(c));
}

/* Runs from before accounting's reach do not come back, so a part of one of those days can no longer be counted. */
static bool fill(struct ctx *c)
{
    return portal_run_script(c, "core/mirror/archive_fill.sql")
        && db_run(c,
                  "UPDATE usage_state SET pruned_until = max(pruned_until, unixepoch() - :reach)"
                  " WHERE summed_from < unixepoch() - :reach - 86400",
                  IN(NAMED(reach, mirror_config.history_seconds)));
}

static bool fill_mirror(struct ctx *c)
{
    struct ctx step = ctx_child(c);

    log_info("Filling the mirror with the history that the database keeps");
    return ctx_return(c, &step,
                      db_open(&step, portal.mirror_path, false)
                          && db_attach_read_only(&step, portal.database_path, "portal") && tx_begin(&step)
                          && tx_end(&step, fill(&step)));
}

bool archive_start(struct ctx *c)
{
    bool is_ahead;

    return check_is_ahead(c, &is_ahead) && (is_ahead || fill_mirror(c)) && archive_save(c);
}

static bool save_now(struct ctx *c, void *state)
{
    if (!archive_save(c))
        log_warning("Cannot save the history of usage: %s", recover(c).message);
    return true;
}

struct worker archive_saver = WORKER(.round = save_now, .period_ms = 60000);
