#include "server/cli/commands.h"

#include "base/log.h"
#include "base/ready.h"
#include "server/core/http/listener.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/portal.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool start_features(struct ctx *c, const struct feature *only)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        if ((*feature)->start && !(*feature)->start(c))
            return false;
    http_catch_stop_signals(); /* before a worker can send one */
    if (!only && !tasks_start(c, portal_connect))
        return false;
    for (const struct feature *const *feature = features; *feature; feature++) {
        if (only && *feature != only)
            continue;
        for (struct worker *const *worker = (*feature)->workers; worker && *worker; worker++) {
            if (!portal_connect(c))
                return false;
            worker_start(*worker, c->db);
        }
    }
    return true;
}

static void stop_workers(void)
{
    for (const struct feature *const *feature = features; *feature; feature++)
        for (struct worker *const *worker = (*feature)->workers; worker && *worker; worker++)
            worker_stop(*worker);
    tasks_stop();
}

bool serve_until_stopped(struct ctx *c, int listener, const struct feature *only, void (*announce)(void))
{
    bool ok = start_features(c, only);

    if (ok) {
        announce();
        ok = http_serve(c, listener, portal_connect);
    }
    stop_workers();
    return ok;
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

    int listener;
    bool ok =
        portal_open(c, false) && http_listen(c, &listener) && serve_until_stopped(c, listener, NULL, announce_ready);

    struct ctx last = {.db = c->db};
    for (const struct feature *const *feature = features; ok && *feature; feature++)
        if ((*feature)->stop)
            (*feature)->stop(&last);
    bool has_lost_mirror = mirror_is_lost(&last, !ok);
    ctx_close(&last);
    if (!has_lost_mirror)
        return ok;
    /* Every thread has the old file open, so the portal starts again, as the same process. */
    execv("/proc/self/exe", (char *const[]){"gatehouse", "--config", (char *)portal.config_path, "serve", NULL});
    return fail_errno(c, E_UNAVAILABLE, "Cannot start again with a new mirror");
}
