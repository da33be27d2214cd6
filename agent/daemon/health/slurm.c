/* Checks of Slurm, made as the Operator. */
#include "agent/daemon/health/health.h"

#include "agent/daemon/operator.h"
#include "agent/daemon/settings.h"
#include "agent/daemon/verbs.h"
#include "base/clock.h"
#include "slurm/site_config.h"

#include <stdlib.h>
#include <time.h>

/* Well inside the two minutes for which a token is good. */
enum { MAX_SKEW_SECONDS = 30 };

#define KEY_ADVICE                                                                                                     \
    "See that slurmctld runs, that slurm.conf has AuthAltTypes=auth/jwt, that [slurm] key_file in agent.conf is the "  \
    "jwt_key of its AuthAltParameters, and that this machine's clock is not behind the controller's."

/* The version is negotiated anew, because the one that the agent remembers may be from before an upgrade. */
static bool negotiate(struct ctx *c, struct call *call, void *state)
{
    struct slurm *slurm = state;

    if (!slurm_negotiate(c, slurm))
        return strstr(c->error.message, "token")
                 ? advise(c, KEY_ADVICE)
                 : advise(c,
                          "Start slurmrestd with `-a rest_auth/jwt`, and see that [slurm] url in agent.conf (%s) is "
                          "where it listens. Slurm must be 22.05 or later, and slurmctld must run.",
                          slurm->url);
    j_set(call->result, "note", text_format(c, "It speaks v0.0.%d.", slurm->version));
    return slurm->version <= SLURM_NEWEST_VERSION
        || fail(c, E_UNAVAILABLE,
                "slurmrestd speaks v0.0.%d, and this Gatehouse knows up to v0.0.%d, so it may misread replies. "
                "Upgrade Gatehouse.",
                slurm->version, SLURM_NEWEST_VERSION);
}

bool verb_health_slurmrestd(struct ctx *c, struct call *call)
{
    struct slurm slurm = slurm_for(config.slurm_operator);

    return (sign_token(c, slurm.user, &slurm.token) || advise(c, KEY_ADVICE))
        && run_as(c, slurm.user, call, negotiate, &slurm);
}

static bool use_token(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    return slurm_call(c, slurm, "GET", "slurm/partitions", NULL, NULL);
}

bool verb_health_token(struct ctx *c, struct call *call)
{
    return as_operator(c, call, use_token) || advise(c, KEY_ADVICE);
}

static bool compare_clocks(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    int64_t theirs;

    if (!slurm_read_clock(c, slurm, &theirs))
        return false;
    int64_t skew = time(NULL) - theirs;
    return llabs(skew) <= MAX_SKEW_SECONDS
        || fail(c, E_UNAVAILABLE, "This machine's clock is %s %s the controller's.", clock_duration(c, llabs(skew)),
                skew > 0 ? "ahead of" : "behind");
}

bool verb_health_clock(struct ctx *c, struct call *call)
{
    return as_operator(c, call, compare_clocks)
        || advise(c, "Tokens last two minutes, so run NTP on both machines: timedatectl set-ntp true");
}

static bool read_config(struct ctx *c, const struct slurm *slurm, enum slurm_daemon daemon, json_t **values)
{
    return slurm_read_config(c, slurm, daemon, values)
        || advise(c,
                  "Install Slurm's client programs and slurm.conf on this machine, or name them in [slurm]"
                  " programs and conf_file. See that %s runs.",
                  daemon == SLURM_CONTROLLER ? "slurmctld" : "slurmdbd");
}

static bool look_at_accounting(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    struct slurm_user operator_user;
    bool has_parent;
    json_t *values;

    if (!slurm_find_user(c, slurm, config.slurm_operator, &operator_user)
        || !slurm_find_account(c, slurm, config.parent_account, &has_parent))
        return advise(c, "See that slurmdbd runs, and that slurmdbd.conf has the AuthAltTypes and AuthAltParameters of "
                         "slurm.conf.");
    if (!operator_user.exists)
        return fail(c, E_UNAVAILABLE,
                    "Slurm does not know %s. Run: sacctmgr add user %s account=root adminlevel=operator",
                    config.slurm_operator, config.slurm_operator);
    if (!operator_user.is_privileged)
        return fail(c, E_UNAVAILABLE, "%s is no Operator. Run: sacctmgr modify user %s set adminlevel=operator",
                    config.slurm_operator, config.slurm_operator);
    if (!has_parent)
        return fail(c, E_UNAVAILABLE, "There is no account %s for [slurm] parent_account. Run: sacctmgr add account %s",
                    config.parent_account, config.parent_account);
    if (!read_config(c, slurm, SLURM_CONTROLLER, &values))
        return false;
    if (!slurm_config_has(c, values, "AccountingStorageEnforce", "associations"))
        return fail(c, E_UNAVAILABLE,
                    "Anyone can run jobs under any group. Set AccountingStorageEnforce=associations,limits in "
                    "slurm.conf, and restart slurmctld.");
    return !slurm_config_has(c, values, "GresTypes", "gpu")
        || slurm_config_has(c, values, "AccountingStorageTRES", "gres/gpu")
        || fail(c, E_UNAVAILABLE,
                "Slurm does not count GPU time. Add gres/gpu to AccountingStorageTRES in slurm.conf, and restart "
                "slurmctld.");
}

bool verb_health_accounting(struct ctx *c, struct call *call)
{
    return as_operator(c, call, look_at_accounting);
}

static const struct exposure {
    enum slurm_daemon daemon;
    const char *word, *text;
} exposures[] = {
    {SLURM_CONTROLLER, "jobs", "Anyone can see other groups' jobs, with their names, folders and commands, in squeue."},
    {SLURM_CONTROLLER, "usage", "Anyone can see other groups' usage in sshare."},
    {SLURM_DATABASE, "jobs", "Anyone can see other groups' past jobs in sacct."},
    {SLURM_DATABASE, "usage", "Anyone can see other groups' usage in sreport."},
};

static bool list_exposed(struct ctx *c, const struct slurm *slurm, enum slurm_daemon daemon, struct buffer *warning)
{
    size_t size_before = warning->size;
    json_t *values;

    if (!read_config(c, slurm, daemon, &values))
        return false;
    for (const struct exposure *exposure = exposures; exposure < exposures + COUNT(exposures); exposure++)
        if (exposure->daemon == daemon && !slurm_config_has(c, values, "PrivateData", exposure->word))
            buffer_format(warning, "%s\n", exposure->text);
    if (warning->size > size_before)
        buffer_format(warning, "Set PrivateData=jobs,usage in %s, if that is not wanted.\n",
                      daemon == SLURM_CONTROLLER ? "slurm.conf and run `scontrol reconfigure`"
                                                 : "slurmdbd.conf and restart slurmdbd");
    return true;
}

/* The portal's pages keep groups apart either way. */
static bool look_at_private_data(struct ctx *c, struct call *call, const struct slurm *slurm)
{
    struct buffer warning = buffer_new(c);

    if (!list_exposed(c, slurm, SLURM_CONTROLLER, &warning) || !list_exposed(c, slurm, SLURM_DATABASE, &warning))
        return false;
    if (warning.size)
        j_set(call->result, "warning", warning.data);
    return true;
}

bool verb_health_private_data(struct ctx *c, struct call *call)
{
    return as_operator(c, call, look_at_private_data);
}
