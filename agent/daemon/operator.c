#include "agent/daemon/operator.h"

#include "agent/daemon/settings.h"
#include "base/file.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { TOKEN_SECONDS = 120 };

struct errand {
    bool (*work)(struct ctx *c, struct call *call, const struct slurm *slurm);
    struct slurm slurm;
};

/* Shared by all of the agent's processes. The name is written before the version, which is 0 until both are known. */
static struct server {
    atomic_int version;
    bool is_early;
    char cluster[256];
} * server;

bool operator_start(struct ctx *c)
{
    const char *token;

    server = mmap(NULL, sizeof *server, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return (server != MAP_FAILED || fail_errno(c, E_INTERNAL, "mmap")) && sign_token(c, config.slurm_operator, &token);
}

struct slurm slurm_for(const char *username)
{
    return (struct slurm){config.slurm_url, .user = username, .programs = config.slurm_programs,
                          .conf_file = config.slurm_conf_file};
}

/* The key is wiped at once, so that no child that gives up root carries a copy. */
bool sign_token(struct ctx *c, const char *username, const char **token)
{
    char key[4096];
    int fd = file_own(c, open(config.slurm_key_file, O_RDONLY | O_CLOEXEC));
    ssize_t size = fd < 0 ? -1 : read(fd, key, sizeof key);

    if (size < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot read Slurm's key %s", config.slurm_key_file);
    *token = slurm_sign_token(c, (struct bytes){key, (size_t)size}, username, TOKEN_SECONDS);
    explicit_bzero(key, sizeof key);
    return (size > 0 && size < (ssize_t)sizeof key)
        || fail(c, E_UNAVAILABLE, "Slurm's key %s is empty or too long.", config.slurm_key_file);
}

static bool meet_server(struct ctx *c, struct slurm *slurm)
{
    if ((slurm->version = server->version)) {
        slurm->cluster = text_copy(c, server->cluster);
        slurm->is_early = server->is_early;
        return true;
    }
    if (!slurm_negotiate(c, slurm) || !slurm_find_cluster(c, slurm))
        return false;
    if (strlen(slurm->cluster) >= sizeof server->cluster)
        return fail(c, E_UNAVAILABLE, "The cluster's name is too long.");
    memcpy(server->cluster, slurm->cluster, strlen(slurm->cluster) + 1);
    server->is_early = slurm->is_early;
    server->version = slurm->version;
    return true;
}

static bool run_errand(struct ctx *c, struct call *call, void *state)
{
    struct errand *errand = state;

    if (!meet_server(c, &errand->slurm))
        return false;
    if (errand->work(c, call, &errand->slurm))
        return true;
    if (c->error.code == E_MALFORMED) { /* Slurm was upgraded; the next call negotiates again */
        server->version = 0;
        c->error.code = E_UNAVAILABLE;
    }
    return false;
}

bool as_operator(struct ctx *c, struct call *call,
                 bool (*work)(struct ctx *c, struct call *call, const struct slurm *slurm))
{
    struct errand errand = {work, slurm_for(config.slurm_operator)};

    if (!sign_token(c, config.slurm_operator, &errand.slurm.token))
        return false;
    return run_as(c, config.slurm_operator, call, run_errand, &errand);
}

static bool run_bare_errand(struct ctx *c, struct call *call, void *state)
{
    const struct errand *errand = state;

    return errand->work(c, call, &errand->slurm);
}

bool as_slurm_user(struct ctx *c, struct call *call,
                   bool (*work)(struct ctx *c, struct call *call, const struct slurm *slurm))
{
    struct errand errand = {work, slurm_for(config.slurm_user)};

    return sign_token(c, config.slurm_user, &errand.slurm.token)
        && run_as(c, config.slurm_operator, call, run_bare_errand, &errand);
}

static bool look_up_user(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    struct slurm_user user;

    if (!slurm_find_user(c, slurm, j_text(call->arguments, "user"), &user))
        return false;
    j_set(call->result, "exists", user.exists);
    j_set(call->result, "is_privileged", user.is_privileged);
    return true;
}

bool operator_find_user(struct ctx *c, const char *name, struct slurm_user *user)
{
    struct call call = {OBJECT(c, {"user", J(name)}), j_object(c), -1};

    if (!as_operator(c, &call, look_up_user))
        return false;
    *user = (struct slurm_user){j_bool(call.result, "exists"), j_bool(call.result, "is_privileged")};
    return true;
}
