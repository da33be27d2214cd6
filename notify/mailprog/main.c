/* gatehouse-mail, Slurm's MailProg. It writes each event to a spool, and leaves the sending to a process of its own. */
#include "base/config.h"
#include "base/file.h"
#include "notify/mailprog/spool.h"
#include "slurm/mail_call.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/wait.h>

#define DEFAULT_SPOOL "/var/spool/gatehouse-mail"
#define USAGE                                                                                                          \
    "usage: gatehouse-mail [--config FILE] -s SUBJECT RECIPIENTS    as slurmctld calls it\n"                           \
    "       gatehouse-mail [--config FILE] --drain                  hand the spool to the portal\n"

static const char *config_path = "/etc/gatehouse/mail.conf", *spool_path;
static struct portal_address portal;

static const struct setting settings[] = {
    {"portal", "url", setting_url, &portal.url, NULL},
    {"portal", "secret_file", setting_path, &portal.secret_file, "/etc/gatehouse/mail.secret"},
    {"spool", "folder", setting_path, &spool_path, DEFAULT_SPOOL},
    {0},
};

static bool configure(struct ctx *c)
{
    return config_read(c, config_path, (const struct setting *const[]){settings, NULL});
}

static bool open_spool(struct ctx *c, int *folder)
{
    const char *path = text_is_empty(spool_path) ? DEFAULT_SPOOL : spool_path;

    *folder = file_own(c, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return *folder >= 0 || fail_errno(c, E_UNAVAILABLE, "Cannot open the spool %s", path);
}

/* slurmctld waits until our output is closed, and then kills our process group. Should this fail, the timer drains. */
static void drain_in_background(struct ctx *c, int folder)
{
    pid_t child = fork();

    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    _exit(setsid() < 0 || fork() != 0 || !spool_drain(c, folder, &portal));
}

/* A mistake in the config is reported, but loses no event. */
static bool take_event(struct ctx *c, const char *subject, const char *recipients)
{
    json_t *call = slurm_mail_call(c, subject, recipients);
    const char *mistake = configure(c) ? NULL : recover(c).message;
    struct slurm_event event;
    int folder;

    if (!slurm_mail_read(c, call, &event) || !open_spool(c, &folder) || !spool_add(c, folder, call))
        return false;
    if (!mistake && spool_lock(folder))
        drain_in_background(c, folder);
    return !mistake || fail(c, E_INVALID, "The event waits in the spool. %s", mistake);
}

static bool drain(struct ctx *c)
{
    int folder;

    return configure(c) && open_spool(c, &folder) && (!spool_lock(folder) || spool_drain(c, folder, &portal));
}

int main(int count, char **arguments)
{
    struct ctx context = {0}, *c = &context;

    if (count > 2 && text_equal(arguments[1], "--config")) {
        config_path = arguments[2];
        arguments += 2;
        count -= 2;
    }
    bool is_event = count == 4 && text_equal(arguments[1], "-s");
    if (!is_event && !(count == 2 && text_equal(arguments[1], "--drain"))) {
        (void)fputs(USAGE, stderr);
        return 2;
    }
    bool ok = (sodium_init() >= 0 || fail(c, E_INTERNAL, "libsodium did not start."))
           && (is_event ? take_event(c, arguments[2], arguments[3]) : drain(c));
    if (!ok)
        (void)fprintf(stderr, "gatehouse-mail: %s\n", c->error.message);
    ctx_close(c);
    return !ok;
}
