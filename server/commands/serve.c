#include "server/commands/commands.h"

#include "base/file.h"
#include "base/log.h"
#include "server/feature.h"
#include "server/http/listener.h"
#include "server/portal.h"

#include <sys/file.h>

/* Two portals on one database would each run every task. */
static bool be_the_only_portal(struct ctx *c)
{
    int folder = file_own(c, open(portal.data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return flock(folder, LOCK_EX | LOCK_NB) == 0
        || fail(c, E_CONFLICT, "Another portal is using %s.", portal.data_folder);
}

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
    bool ok = be_the_only_portal(c) && http_listen(c, &listener) && start_features(c)
           && http_serve(c, listener, portal_connect);
    stop_features();
    return ok;
}
