#include "server/cli/trial_slurm.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/crypto.h"
#include "base/names.h"
#include "slurm/accounts.h"
#include "slurm/priority.h"
#include "slurm/reads.h"
#include "slurm/shares.h"
#include "slurm/site_config.h"
#include "slurm/splitter.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NEW_TOKEN "export $(scontrol token lifespan=28800)"

static struct slurm own;
static int64_t expires_at;

static bool check_has_not_expired(struct ctx *c)
{
    return time(NULL) < expires_at /* Slurm's clock is the real one */
        || fail(c, E_UNAVAILABLE,
                "Your Slurm token has expired. Run `" NEW_TOKEN "`, and start `gatehouse try` again.");
}

/* Only Slurm can check the signature. */
static bool read_claims(struct ctx *c, const char *token, json_t **claims)
{
    char **parts = text_split(c, token, '.');
    struct bytes text;

    if (!parts[0] || !parts[1] || !parts[2] || !text_only(token, LOWER UPPER DIGITS "-_.=", 8192))
        return false;
    for (char *at = parts[1]; (at = strpbrk(at, "-_"));)
        *at = *at == '-' ? '+' : '/';
    return base64_decode(c, parts[1], &text) && j_parse(c, text, claims);
}

static bool take_token(struct ctx *c)
{
    const char *token = text_trim(c, or_empty(getenv("SLURM_JWT")));
    json_t *claims = NULL;

    if (!*token)
        return fail(c, E_INVALID, "It needs your Slurm token in SLURM_JWT. Run: " NEW_TOKEN);
    own.token = token + (text_starts(token, "SLURM_JWT=") ? strlen("SLURM_JWT=") : 0); /* as scontrol prints it */
    if (!read_claims(c, own.token, &claims))
        recover(c);
    own.user = j_text(claims, j_text(claims, "sun") ? "sun" : "username");
    if (!name_is_usable(own.user))
        return fail(c, E_INVALID, "SLURM_JWT holds no token of Slurm's. Run: " NEW_TOKEN);
    expires_at = j_get(claims, "exp") ? j_int(claims, "exp") : INT64_MAX;
    return check_has_not_expired(c);
}

/* Where the user's shell finds Slurm's commands, or NULL. */
static const char *find_programs(struct ctx *c)
{
    for (char **folder = text_split(c, or_empty(getenv("PATH")), ':'); *folder; folder++)
        if (**folder == '/' && access(CONCAT(c, *folder, "/scontrol"), X_OK) == 0)
            return *folder;
    return NULL;
}

static bool answer(struct ctx *c, const char *verb, json_t *arguments, struct sink data, json_t *result)
{
    struct slurm_reading reading = {arguments, data, result};
    json_t *settings;

    if (!check_has_not_expired(c))
        return false;
    if (text_equal(verb, "slurm.read"))
        return slurm_read_named(c, &own, &reading);
    if (text_equal(verb, "usage.steps"))
        return slurm_read_steps(c, &own, &reading);
    if (text_equal(verb, "shares.read"))
        return slurm_stream_shares(c, &own, data);
    if (text_equal(verb, "shares.settings"))
        return slurm_priority_settings(c, &own, &settings) && json_object_update(result, settings) == 0;
    return fail(c, E_FORBIDDEN, "A trial reads only from Slurm.");
}

static bool explain_failure(struct ctx *c)
{
    const char *cause = recover(c).message;

    if (strstr(cause, "token"))
        return fail(c, E_UNAVAILABLE,
                    "Slurm does not accept your token, or its controller is down. If `sinfo` works, run: " NEW_TOKEN);
    return fail(
        c, E_UNAVAILABLE,
        "There is no slurmrestd to use at %s. %s\nAsk your admin for its address, and give that with --slurmrestd. docs/trying.md also shows how to start one of your own.",
        own.url, cause);
}

bool trial_connect(struct ctx *c, const char *url, const struct slurm **slurm)
{
    own = (struct slurm){.programs = find_programs(c), .conf_file = getenv("SLURM_CONF")};
    *slurm = &own;
    if (!setting_slurm_url(c, url, &own.url))
        return reword(c, "--slurmrestd %s.", c->error.message);
    if (!take_token(c))
        return false;
    if (!slurm_negotiate(c, &own) || !slurm_call(c, &own, "GET", "slurm/partitions", NULL, NULL))
        return explain_failure(c);
    agent_stand_in = answer;
    return slurm_find_cluster(c, &own);
}

static bool note_account(struct ctx *c, json_t *association, void *accounts)
{
    const char *account = j_text(association, "account"), *user = slurm_user_in(c, association);

    if (*user && name_is_usable(account) && !json_is_true(json_object_get(accounts, account)))
        j_set(accounts, account, text_equal(user, own.user));
    return true;
}

bool trial_accounts(struct ctx *c, json_t **accounts)
{
    struct splitter *splitter = splitter_new(c, "associations", note_account, *accounts = j_object(c));
    struct slurm_reading reading = {OBJECT(c, {"what", J("associations")}), splitter_sink(splitter), j_object(c)};

    return slurm_read_named(c, &own, &reading) && splitter_finish(c, splitter);
}

bool trial_sees_every_job(struct ctx *c)
{
    struct slurm_user user = {0};
    json_t *settings;
    bool does = (slurm_read_config(c, &own, SLURM_CONTROLLER, &settings)
                 && !slurm_config_has(c, settings, "PrivateData", "jobs"));

    recover(c);
    does = does || (slurm_find_user(c, &own, own.user, &user) && user.is_privileged);
    recover(c);
    return does;
}
