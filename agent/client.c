#include "agent/client.h"

#include "agent/frame.h"
#include "base/clock.h"
#include "base/file.h"
#include "db/db.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Longer than the agent gives any verb, so that its own error arrives first. */
enum { TIMEOUT_SECONDS = 130 };

/* How long the agent has to greet a caller. Once it has missed that, callers hardly wait until it greets one again. */
enum { GREETING_MS = 3000, GREETING_AFTER_SILENCE_MS = 250 };

static const char *socket_path;
static atomic_bool is_silent;
bool (*agent_stand_in)(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t *result);

const struct setting agent_client_settings[] = {
    {"agent", "socket", setting_path, &socket_path, "/run/gatehouse-agent/socket"},
    {0},
};

bool agent_connect(struct ctx *c, const char *path, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.sun_path)
        return fail(c, E_UNAVAILABLE, "The path of the agent's socket is too long.");
    memcpy(address.sun_path, path, strlen(path));
    *fd = file_own(c, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    frame_set_timeout(*fd, 1); /* connect waits while the agent's backlog is full */
    return connect(*fd, (struct sockaddr *)&address, sizeof address) == 0
        || fail(c, E_UNAVAILABLE, "The portal cannot reach gatehouse-agent (%m).");
}

/* Nothing is sent before the greeting, so a call that fails here is never carried out later. */
static bool await_greeting(struct ctx *c, int fd)
{
    struct pollfd agent = {fd, POLLIN, 0};
    struct bytes nothing;
    char type;

    is_silent = TEMP_FAILURE_RETRY(poll(&agent, 1, is_silent ? GREETING_AFTER_SILENCE_MS : GREETING_MS)) <= 0;
    if (!agent.revents)
        return fail(c, E_UNAVAILABLE, "gatehouse-agent does not answer. It may be stopped, or too busy.");
    frame_set_timeout(fd, TIMEOUT_SECONDS);
    return frame_read(c, fd, (char[]){FRAME_DATA, '\0'}, &type, &nothing);
}

bool agent_open(struct ctx *c, const char *verb, json_t *arguments, int *fd)
{
    const char *text = j_dump(c, OBJECT(c, {"verb", J(verb)}, {"arguments", J(arguments)}));

    return agent_connect(c, socket_path, fd) && await_greeting(c, *fd)
        && frame_write(c, *fd, FRAME_CALL, bytes_of(text));
}

bool agent_stream(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t **result)
{
    struct ctx call = ctx_child(c); /* so that the socket closes now, not with `c` */
    int fd;

    if (tx_is_open(c))
        return fail(c, E_INTERNAL, "%s was called inside a transaction.", verb);
    if (agent_stand_in)
        return agent_stand_in(c, verb, arguments, data, result ? *result = j_object(c) : j_object(c));
    bool is_sent = agent_open(&call, verb, arguments, &fd);
    bool is_answered = is_sent && frame_read_outcome(c, fd, data, result);
    return ctx_return(c, &call, is_sent) && is_answered;
}

bool agent_call(struct ctx *c, const char *verb, json_t *arguments, json_t **result)
{
    return agent_stream(c, verb, arguments, (struct sink){0}, result);
}

enum { FILE_SLOTS = 4, HUNG_MS = 1000, SLOT_POLL_MICROSECONDS = 5000 };

static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t slots_taken_ms[FILE_SLOTS]; /* 0: free */

/* NULL if none is free. Then `is_hung` says whether all have been taken for long. */
static int64_t *take_slot(bool *is_hung)
{
    int64_t now_ms = clock_monotonic_ms(), *found = NULL;

    *is_hung = true;
    pthread_mutex_lock(&slots_lock);
    for (int64_t *slot = slots_taken_ms; slot < slots_taken_ms + FILE_SLOTS; slot++) {
        found = *slot ? found : slot;
        *is_hung = *is_hung && now_ms - *slot > HUNG_MS;
    }
    if (found)
        *found = now_ms;
    pthread_mutex_unlock(&slots_lock);
    return found;
}

bool agent_stream_files(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t **result)
{
    int64_t *slot;
    bool is_hung;

    while (!(slot = take_slot(&is_hung))) {
        if (is_hung)
            return fail(c, E_UNAVAILABLE, "The file system is slow to answer. Try again in a moment.");
        usleep(SLOT_POLL_MICROSECONDS);
    }
    bool ok = agent_stream(c, verb, arguments, data, result);
    pthread_mutex_lock(&slots_lock);
    *slot = 0;
    pthread_mutex_unlock(&slots_lock);
    return ok;
}

bool agent_slurm_as(struct ctx *c, const char *username, struct slurm *slurm)
{
    json_t *result;

    if (!agent_call(c, "slurm.token", OBJECT(c, {"user", J(username)}), &result))
        return false;
    *slurm = (struct slurm){j_text(result, "url"),         j_text(result, "token"),
                            (int)j_int(result, "version"), username,
                            j_text(result, "cluster"),     j_bool(result, "is_early"),
                            j_text(result, "programs"),    j_text(result, "conf_file")};
    return true;
}
