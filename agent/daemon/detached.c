#include "agent/daemon/detached.h"

#include "agent/daemon/managed.h"
#include "agent/daemon/settings.h"
#include "agent/frame.h"
#include "base/clock.h"
#include "base/file.h"

enum { SLOTS = 48, QUICK_SECONDS = 10, PATIENT_SECONDS = 300, PULSE_MS = 1000, LOCK_MS = 5000, LOCK_POLL_MS = 20 };

/* The user's file, of which each byte is a lock. The first ones are the slots. */
static int locks = -1;
static unsigned patience_seconds = QUICK_SECONDS;
static int64_t pulsed_ms;

static bool try_lock(int64_t byte)
{
    return fcntl(locks, F_OFD_SETLK, &(struct flock){F_WRLCK, SEEK_SET, .l_start = byte, .l_len = 1}) == 0;
}

/* A process that is stuck in a file system keeps its slot. */
static bool take_slot(struct ctx *c, const struct managed_user *user)
{
    const char *folder = CONCAT(c, config.state_folder, "/locks");

    if (!file_make_folder(c, folder, 0700))
        return false;
    locks = file_own(c, open(text_format(c, "%s/user-%u", folder, user->uid), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (locks < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot take a lock in %s", folder);
    for (int slot = 0; slot < SLOTS; slot++)
        if (try_lock(slot))
            return true;
    return fail(c, E_THROTTLED, "%d terminals and operations on files are under way for %s. A file system may be hung.",
                SLOTS, user->name);
}

bool run_detached(struct ctx *c, struct call *call, verb_handler *prepare, verb_handler *work)
{
    struct managed_user user;
    const char *name;

    if (!call_name(c, call, "user", &name) || !managed_user(c, name, ASK_EACH_MINUTE, &user) || !take_slot(c, &user)
        || (prepare && !prepare(c, call)))
        return false;

    pid_t child = fork();
    if (child < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot start a process");
    if (child == 0) {
        alarm(patience_seconds);
        pulsed_ms = clock_monotonic_ms();
        bool ok = become_user(c, name, 0) && work(c, call);
        frame_write_outcome(c, call->client, ok, call->result);
        _exit(0);
    }
    call->client = -1;
    return true;
}

bool detached_send(struct ctx *c, struct call *call, struct bytes data)
{
    alarm(patience_seconds);
    pulsed_ms = clock_monotonic_ms();
    return data.size ? call_sink(call).write(c, call, data) : frame_write(c, call->client, FRAME_DATA, data);
}

bool detached_pulse(struct ctx *c, struct call *call)
{
    return clock_monotonic_ms() - pulsed_ms < PULSE_MS || detached_send(c, call, bytes_of(""));
}

bool detached_settle_in(struct ctx *c, struct call *call)
{
    patience_seconds = PATIENT_SECONDS;
    return detached_send(c, call, bytes_of(""));
}

bool detached_lock(int64_t number)
{
    for (int waited_ms = 0; waited_ms < LOCK_MS; waited_ms += LOCK_POLL_MS) {
        if (try_lock(SLOTS + number))
            return true;
        usleep(LOCK_POLL_MS * 1000);
    }
    return false;
}
