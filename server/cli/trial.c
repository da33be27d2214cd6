/* `gatehouse try`: the portal's reading pages for one person, from a temporary folder that ends with it. */
#include "server/cli/commands.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "db/db.h"
#include "server/cli/trial_slurm.h"
#include "server/core/accounts/groups.h"
#include "server/core/accounts/links.h"
#include "server/core/accounts/people.h"
#include "server/core/accounts/sessions.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/listener.h"
#include "server/core/http/router.h"
#include "server/core/http/site.h"

#include "server/core/portal/portal.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PAGES                                                                                                          \
    "/ /trial /jobs /jobs/:id /cluster /cluster/nodes/:name /fairshare /fairshare/groups/:name /usage /usage/export /usage/efficiency /usage/efficiency/export /usage/queue /healthz"

enum { TOKEN_DAYS = 7, OPEN_FOLDERS = 8, UNKNOWN_UID = 65534 };

extern const struct feature mirror_feature;

static const char *greeting;

static bool enter(struct ctx *c, struct request *r)
{
    struct link link;

    return tx_begin(c)
        && tx_end(c, link_use(c, r, "/trial", &link) && session_start(c, r, link.person_id, "trial", clock_now()))
        && reply_done(r, "/jobs", NULL);
}

static const struct route routes[] = {
    {GET, "/trial", PUBLIC, enter, .is_page_only = true, .writes = true},
    {0},
};

static bool read_options(struct ctx *c, char **arguments, const char **url, const char **place)
{
    for (; *arguments; arguments += 2) {
        if (!text_has_word("--slurmrestd --listen", *arguments))
            return fail(c, E_INVALID, "try has no option %s. Its options are --slurmrestd and --listen.", *arguments);
        if (text_is_empty(arguments[1]))
            return fail(c, E_INVALID, "%s needs a value.", *arguments);
        *(text_equal(*arguments, "--listen") ? place : url) = arguments[1];
    }
    /* There is no default, since on a login node anyone could be listening there for tokens. */
    return *url
        || fail(
            c, E_INVALID,
            "Give --slurmrestd the address of your site's slurmrestd, such as http://HOST:6820 or unix:/PATH. Your admin knows it.");
}

/* Without a port, the kernel picks a free one. `*place` becomes where it listens. */
static bool listen_on_loopback(struct ctx *c, const char **place, int *port, int *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {0};
    char host[INET6_ADDRSTRLEN] = "";

    site.listen = strstr(*place, **place == '[' ? "]:" : ":") ? *place : CONCAT(c, *place, ":0");
    if (!http_listen(c, listener))
        return false;
    if (getsockname(*listener, &bound.any, &(socklen_t){sizeof bound}) != 0)
        return fail_errno(c, E_INTERNAL, "getsockname");

    bool is_v6 = bound.any.sa_family == AF_INET6;
    inet_ntop(bound.any.sa_family, is_v6 ? (void *)&bound.v6.sin6_addr : (void *)&bound.v4.sin_addr, host, sizeof host);
    *port = ntohs(is_v6 ? bound.v6.sin6_port : bound.v4.sin_port);
    *place = text_format(c, is_v6 ? "[%s]:%d" : "%s:%d", host, *port);
    return text_starts(host, "127.") || text_equal(host, "::1")
        || fail(c, E_INVALID,
                "A trial speaks plain HTTP, so it listens only on loopback, such as 127.0.0.1. Reach it with ssh -L.");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static bool make_portal(struct ctx *c, const char *place)
{
    const char *parent = text_starts(getenv("TMPDIR"), "/") ? getenv("TMPDIR") : "/tmp";
    char *folder = CONCAT(c, parent, "/gatehouse-try-XXXXXX");

    if (!mkdtemp(folder))
        return fail_errno(c, E_UNAVAILABLE, "Cannot make a folder in %s", parent);
    arena_defer(&c->arena, remove_folder, folder);
    portal.config_path = CONCAT(c, folder, "/gatehouse.conf");

    const char *config = text_format(
        c,
        "[site]\nurl = http://%s\ndata_folder = %s\n[http]\nlisten = %s\nmax_connections = 200\n[mail]\nfrom = trial@localhost.invalid\n[jobs]\nhistory = 30d\n[sign_in]\nidle_limit = 7d\n",
        place, folder, place);
    return file_create(c, portal.config_path, bytes_of(config), 0600) && portal_read_config(c) && portal_open(c, true);
}

/* An admin, since the portal then hides nothing that Slurm has shown. */
static bool add_user(struct ctx *c, struct person *user, json_t *accounts)
{
    const struct passwd *entry = getpwnam(user->username);
    int64_t uid = entry && entry->pw_uid ? entry->pw_uid : UNKNOWN_UID, id;
    const char *home = text_copy(c, entry ? entry->pw_dir : "/"), *account;
    json_t *is_own;
    bool has_changed;

    if (!people_add(c, user, NULL) || !people_adopt_account(c, user->id, uid, home)
        || !people_set_admin(c, user, true, &has_changed))
        return false;
    json_object_foreach (accounts, account, is_own) {
        if (site.is_partial && !json_is_true(is_own))
            continue;
        if (!groups_adopt(c, account, 0, account, &id))
            return false;
        if (json_is_true(is_own) && !groups_add_member(c, id, user->id, "member"))
            return false;
    }
    return true;
}

static bool admit_user(struct ctx *c, const struct slurm *slurm, const char *place, int port)
{
    struct person user = {.username = slurm->user, .full_name = slurm->user, .email = "trial@localhost.invalid"};
    const struct passwd *me = getpwuid(geteuid());
    const char *login = text_copy(c, me ? me->pw_name : slurm->user), *link, *token;
    char host[HOST_NAME_MAX + 1] = "";
    json_t *accounts;

    if (!trial_accounts(c, &accounts))
        printf("Slurm's accounting cannot be read, so groups and usage will be missing. %s\n\n", recover(c).message);
    if (!tx_begin(c)
        || !tx_end(c, add_user(c, &user, accounts) && link_create(c, "/trial", user.id, j_object(c), DAY, &link)
                          && token_add(c, &user, "Trial", "read admin", TOKEN_DAYS, &token)))
        return false;
    gethostname(host, sizeof host - 1);
    greeting = text_format(
        c,
        "Gatehouse is reading the cluster %s as %s, and changes nothing. Ctrl-C ends it.\n\nIf your browser is on another computer, run this there:\n    ssh -N -L %s:%s %s@%s\n\nThen open this link. It works once:\n    %s\n\nAPI token: %s\n",
        slurm->cluster, slurm->user, text_starts(place, "127.0.0.1:") ? text_of_int(c, port) : place, place, login,
        host, link, token);
    return true;
}

static void greet(void)
{
    struct sigaction stop;

    sigaction(SIGTERM, NULL, &stop);
    sigaction(SIGHUP, &stop, NULL); /* so that a closed terminal leaves no folder behind */
    (void)fputs(greeting, stdout);
    (void)fflush(stdout);
}

bool command_try(struct ctx *c, char **arguments)
{
    const char *url = NULL, *place = "127.0.0.1";
    const struct slurm *slurm;
    int listener, port = 0;

    log_only_errors();
    if (!read_options(c, arguments, &url, &place) || !trial_connect(c, url, &slurm)
        || !listen_on_loopback(c, &place, &port, &listener) || !make_portal(c, place))
        return false;
    site.trial_pages = PAGES;
    site.is_partial = !trial_sees_every_job(c);
    return router_add(c, routes) && admit_user(c, slurm, place, port)
        && serve_until_stopped(c, listener, &mirror_feature, greet);
}
