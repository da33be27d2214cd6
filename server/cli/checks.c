/* What `gatehouse doctor` looks at for the portal as a whole. It runs as the portal's user. */
#include "server/cli/commands.h"

#include "agent/client.h"
#include "base/secret_file.h"
#include "base/size.h"
#include "db/db.h"
#include "notify/mail.h"
#include "notify/slack.h"
#include "server/core/mirror/settings.h"
#include "server/core/portal/portal.h"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SPARE_BYTES INT64_C(100000000)

/* Each check in this order needs the one before it, and would only wait long to repeat its failure. */
enum link { AGENT, SLURMRESTD, TOKEN, LINK_COUNT };
static const char *const link_names[] = {"the agent", "slurmrestd", "the token"};
static enum link first_broken = LINK_COUNT;

static bool ask_agent(struct ctx *c, enum link needed, const char *verb)
{
    struct buffer signs_of_life = buffer_new(c);
    json_t *result;

    if (first_broken <= needed)
        return fail(c, E_UNAVAILABLE, "Not checked. Mend %s first.", link_names[first_broken]);
    if (!agent_stream(c, verb, j_object(c), sink_into(&signs_of_life), &result))
        return false;
    if (j_text(result, "warning"))
        doctor_warn(j_text(result, "warning"));
    else
        doctor_note(j_text(result, "note"));
    return true;
}

static bool is_broken(enum link link)
{
    if (link < first_broken)
        first_broken = link;
    return false;
}

static bool check_agent(struct ctx *c)
{
    return agent_call(c, "ping", j_object(c), NULL)
        || reword(c,
                  "%s\nStart gatehouse-agent as root, and see that [agent] socket is the same in both config files, "
                  "and that [agent] portal_user in agent.conf owns the data folder.",
                  c->error.message)
        || is_broken(AGENT);
}

static bool check_slurmrestd(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.slurmrestd") || is_broken(SLURMRESTD);
}

static bool check_token(struct ctx *c)
{
    return ask_agent(c, SLURMRESTD, "health.token") || is_broken(TOKEN);
}

static bool check_clock(struct ctx *c)
{
    return ask_agent(c, TOKEN, "health.clock");
}

static bool check_accounting(struct ctx *c)
{
    return ask_agent(c, TOKEN, "health.accounting");
}

static bool check_private_data(struct ctx *c)
{
    return ask_agent(c, TOKEN, "health.private_data");
}

static bool check_srun(struct ctx *c)
{
    return ask_agent(c, TOKEN, "health.srun");
}

static bool check_root_rights(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.root_rights");
}

static bool check_key_folder(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.key_folder");
}

static bool check_quotas(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.quotas");
}

static bool check_acls(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.acls");
}

static bool check_agent_secrets(struct ctx *c)
{
    return ask_agent(c, AGENT, "health.secrets");
}

static bool check_mail(struct ctx *c)
{
    return mail_check(c)
        || reword(c, "%s\nSee that the server runs, and correct [mail] in %s. Off loopback it must offer TLS.",
                  c->error.message, portal.config_path);
}

static bool check_slack(struct ctx *c)
{
    if (!slack_is_configured())
        doctor_note("This site has not set up Slack.");
    return !slack_is_configured() || slack_call(c, "auth.test", j_object(c), NULL)
        || reword(c, "%s\n%s", c->error.message,
                  c->error.code == E_INVALID
                      ? "Put the app's bot token, which starts with xoxb-, in [slack] token_file."
                      : "See that the portal can read [slack] token_file and reach [slack] api_url. It honours "
                        "https_proxy in its environment.");
}

static bool check_permissions(struct ctx *c)
{
    const struct passwd *me = getpwuid(geteuid());
    const char *owner = text_copy(c, me ? me->pw_name : "gatehouse");
    struct stat status;

    if (geteuid() == 0)
        return fail(c, E_INVALID, "The portal would run as root. Run: chown -R gatehouse: %s", portal.data_folder);
    if (stat(portal.data_folder, &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)))
        return fail(c, E_INVALID, "Others can look into the data folder. Run: chmod 700 %s", portal.data_folder);
    if (access(portal.config_path, R_OK) != 0)
        return fail(c, E_INVALID, "%s cannot read its config. Run: chmod 644 %s", owner, portal.config_path);
    if (stat(portal.config_path, &status) != 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot look at %s", portal.config_path);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return fail(c, E_INVALID, "Others can change the config. Run: chmod go-w %s", portal.config_path);
    if (*mirror_config.prometheus.authorization && (status.st_mode & S_IROTH))
        return fail(c, E_INVALID,
                    "Anyone can read [prometheus] authorization. Replace the secret, and run: chown root:%s %s && "
                    "chmod 640 %s",
                    owner, portal.config_path, portal.config_path);
    for (const struct setting *const *table = portal_setting_tables(c); *table; table++)
        for (const struct setting *setting = *table; setting->key; setting++)
            if (!secret_file_check(c, setting, owner))
                return false;
    return true;
}

static bool check_database(struct ctx *c)
{
    const char *verdict = NULL;
    struct statvfs disk;
    struct stat file;

    if (!db_one(c, "PRAGMA main.quick_check(1)", IN(), OUT(&verdict)) || !text_equal(verdict, "ok")) {
        const char *cause = verdict ? verdict : recover(c).message;

        return fail(c, E_UNAVAILABLE, "%s is damaged: %s\nStop the portal, and run: gatehouse restore BACKUP",
                    portal.database_path, cause);
    }
    if (statvfs(portal.data_folder, &disk) != 0 || stat(portal.database_path, &file) != 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot look at %s", portal.database_path);

    /* An upgrade or a backup first makes a copy there. */
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize), needed_bytes = file.st_size + SPARE_BYTES;
    return free_bytes >= needed_bytes
        || fail(c, E_UNAVAILABLE, "The disk of %s has %s free. Make room for %s or more.", portal.data_folder,
                size_format(c, free_bytes), size_format(c, needed_bytes));
}

static bool check_mirror(struct ctx *c)
{
    const char *damage, *aside = portal_damaged_mirror_path(c);
    struct stat status;

    if (stat(aside, &status) == 0)
        doctor_note(text_format(c, "A damaged one was set aside on %s, and made anew. You can delete %s.",
                                clock_format(c, status.st_ctime, "%F"), aside));
    return db_find_damage(c, portal.mirror_path, &damage)
        && (!damage
            || fail(c, E_UNAVAILABLE,
                    "%s is damaged: %s\nThe portal makes it anew when it meets the damage. To have that done"
                    " now, delete the file.",
                    portal.mirror_path, damage));
}

const struct check core_checks[] = {
    {"The portal's file permissions", check_permissions},
    {"The database is whole and has room", check_database},
    {"The mirror of Slurm is sound", check_mirror},
    {"The agent answers", check_agent},
    {"Only the agent can read its secrets", check_agent_secrets},
    {"slurmrestd speaks a known version", check_slurmrestd},
    {"Slurm accepts the token", check_token},
    {"The clock agrees with the controller's", check_clock},
    {"Slurm's accounting and its Operator", check_accounting},
    {"PrivateData hides other groups' work", check_private_data},
    {"srun works here, for terminals", check_srun},
    {"Root is not squashed on the storage", check_root_rights},
    {"sshd will trust the key folder", check_key_folder},
    {"Quotas can be set and read", check_quotas},
    {"ACLs can be set where they are used", check_acls},
    {"The SMTP server accepts the portal", check_mail},
    {"Slack accepts the app", check_slack},
    {0},
};
