#include "server/commands/commands.h"

#include "base/log.h"
#include "base/ready.h"
#include "server/feature.h"
#include "server/http/listener.h"
#include "server/portal.h"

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

bool command_serve(struct ctx *c, char **arguments)
{
    int listener;

    if (geteuid() == 0)
        log_warning("Running as root. Give %s to a user of its own, and the portal will run as that user.",
                    portal.data_folder);
    /* Two portals on one database would each run every task. */
    bool ok = portal_lock_data(c) && http_listen(c, &listener) && start_features(c);
    if (ok) {
        announce_ready();
        ok = http_serve(c, listener, portal_connect);
    }
    stop_features();
    return ok;
}
