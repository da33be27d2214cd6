#include "server/core/mirror/guard.h"

#include "base/clock.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/mirror/mirror.h"
#include "server/core/portal/portal.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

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

struct worker mirror_guard = WORKER(.round = guard_mirror, .period_ms = 1000);

void guard_start(void)
{
    mirror_inode = inode_of_mirror();
}

bool mirror_is_lost(struct ctx *c, bool check_now)
{
    if (check_now && mirror_inode && !has_lost_mirror && !check_mirror(c))
        log_warning("%s", recover(c).message);
    return has_lost_mirror;
}
