#include "server/commands/commands.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/ready.h"
#include "db/db.h"
#include "server/feature.h"
#include "server/http/listener.h"
#include "server/portal.h"
#include "server/usage/archive.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool start_features(struct ctx *c)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        if ((*feature)->start && !(*feature)->start(c))
            return false;
    if (!tasks_start(c, portal_connect))
        return false;
    for (const struct feature *const *feature = features; *feature; feature++) {
        for (struct worker *const *worker = (*feature)->workers; worker && *worker; worker++) {
            if (!portal_connect(c))
                return false;
            worker_start(*worker, c->db);
        }
    }
    return true;
}

static void stop_features(void)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        for (struct worker *const *worker = (*feature)->workers; worker && *worker; worker++)
            worker_stop(*worker);
    tasks_stop();
}

static ino_t mirror_inode;
static atomic_bool has_lost_mirror;

static ino_t inode_of_mirror(void)
{
    struct stat status;

    return stat(portal.mirror_path, &status) == 0 ? status.st_ino : 0;
}

/* Damage that a connection has met may also be in gatehouse.db, so the mirror is read only now and then. */
static bool check_mirror(struct ctx *c)
{
    static int64_t rested_ms;
    const char *damage = NULL;

    if (inode_of_mirror() != mirror_inode) {
        log_warning("%s has been deleted, so it is made anew", portal.mirror_path);
        has_lost_mirror = true;
    } else if (clock_monotonic_ms() >= rested_ms && db_has_met_damage()) {
        if (!db_find_damage(c, portal.mirror_path, &damage) || (damage && !portal_set_mirror_aside(c, damage)))
            return false;
        has_lost_mirror = damage;
        rested_ms = clock_monotonic_ms() + 60000;
    }
    return true;
}

static bool guard_mirror(struct ctx *c, void *state)
{
    if (!has_lost_mirror && !check_mirror(c))
        return false;
    if (has_lost_mirror)
        kill(getpid(), SIGTERM);
    return true;
}

static struct worker mirror_guard = WORKER(.round = guard_mirror, .period_ms = 1000);

static bool serve(struct ctx *c)
{
    int listener;

    if (!portal_open(c, false))
        return false;
    mirror_inode = inode_of_mirror();
    if (!http_listen(c, &listener) || !start_features(c))
        return false;
    announce_ready();
    http_catch_stop_signals();
    worker_start(&mirror_guard, NULL);
    return http_serve(c, listener, portal_connect);
}

bool command_serve(struct ctx *c, char **arguments)
{
    prctl(PR_SET_NAME, "gatehouse"); /* after the exec below it would be "exe" */
    /* Two portals on one database would each run every task. */
    if (!portal_read_config(c) || !portal_become_data_owner(c) || !portal_lock_data(c))
        return false;
    if (geteuid() == 0)
        log_warning("Running as root. Give %s to a user of its own, and the portal will run as that user.",
                    portal.data_folder);

    bool ok = serve(c);
    worker_stop(&mirror_guard);
    stop_features();
    struct ctx last = {.db = c->db};
    if (ok && !archive_save(&last))
        log_warning("The history of usage was not saved: %s", last.error.message);
    if (!ok && mirror_inode && !check_mirror(&last))
        log_warning("%s", last.error.message);
    ctx_close(&last);
    if (!has_lost_mirror)
        return ok;
    /* Every thread has the old file open, so the portal starts again, as the same process. */
    execv("/proc/self/exe", (char *const[]){"gatehouse", "--config", (char *)portal.config_path, "serve", NULL});
    return fail_errno(c, E_UNAVAILABLE, "Cannot start again with a new mirror");
}
