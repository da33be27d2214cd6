/* Personal API tokens. server/core/accounts/tokens.c is where they are checked. */
#include "server/features/tokens/tokens.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/scopes.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"
#include "server/core/portal/feature.h"

#include <stdio.h>

enum { MAX_TOKENS = 50, MAX_DAYS = 365, MAX_GPU_HOURS = 1000000000 };

static bool is_on_offer(const struct ctx *c, const struct scope *scope)
{
    return scope != &admin_scope || c->actor.is_admin;
}

static bool list_tokens(struct ctx *c, struct request *r)
{
    json_t *ticked, *offered = j_array(c);
    struct table tokens;

    if (!input_list(r, "scopes", &ticked)
        || !db_table(
            c,
            "SELECT id, name, scopes, created_at, expires_at, used_at, expires_at <= :now AS is_expired, gpu_hours_cap,"
            " iif(gpu_hours_cap IS NULL, NULL, round(coalesce((SELECT seconds FROM token_spending"
            " WHERE token_id = token.id), 0) / 3600.0, 2)) AS gpu_hours_spent"
            " FROM token WHERE person_id = :me ORDER BY id DESC",
            IN(), &tokens))
        return false;
    for (size_t i = 0; i < tokens.row_count; i++) {
        struct cell *scopes = table_cell(&tokens, i, "scopes");

        *scopes = cell_of_json(j_split(c, scopes->text, ' '));
    }
    for (const struct scope *const *scope = scopes_all(); *scope; scope++) {
        bool is_ticked = json_array_size(ticked) ? j_includes(ticked, (*scope)->name) : *scope == &read_scope;

        if (is_on_offer(c, *scope))
            j_push(offered, OBJECT(c, {"name", J((*scope)->name)}, {"meaning", J((*scope)->meaning)},
                                   {"is_ticked", J(is_ticked)}));
    }
    j_set(r->view, "scopes", offered);
    return reply_whole_list(r, tokens);
}

static bool input_scopes(struct ctx *c, struct request *r, const char **scopes)
{
    json_t *ticked, *granted = j_array(c);

    if (!input_list(r, "scopes", &ticked))
        return false;
    for (const struct scope *const *scope = scopes_all(); *scope; scope++)
        if (is_on_offer(c, *scope) && j_includes(ticked, (*scope)->name))
            j_push(granted, (*scope)->name);
    *scopes = j_join(c, granted, " ");
    return (**scopes && json_array_size(granted) == json_array_size(ticked))
        || fail_field(c, "scopes", "Tick at least one of the listed things for the token to do.");
}

bool input_token_cap(struct request *r, int64_t *gpu_hours)
{
    *gpu_hours = -1;
    return input_int(r, "gpu_hours", gpu_hours)
        && (*gpu_hours <= MAX_GPU_HOURS
            || fail_field(r->c, "gpu_hours", "A cap may be at most %d GPU-hours.", MAX_GPU_HOURS));
}

bool tokens_make(struct ctx *c, const struct token_order *order, const char **secret)
{
    const char *name = order->name, *scopes = order->scopes;
    struct person me;
    int64_t count;

    return people_get(c, c->actor.id, &me)
        && db_one(c, "SELECT count(*) FROM token WHERE person_id = :me", IN(), OUT(&count))
        && (count < MAX_TOKENS || fail(c, E_CONFLICT, "You have %d tokens. Revoke one first.", MAX_TOKENS))
        && token_add(c, &me, name, scopes, order->days, secret)
        && (order->gpu_hours < 0 || token_cap(c, *secret, order->gpu_hours))
        && message_alert(c, me.id, "An API token was made",
                         text_format(c,
                                     "The API token \"%s\" (%s) was made for %s.\n\nIf that was not you, revoke it and"
                                     " change your password:\n%s",
                                     name, scopes, me.username, site_link(c, "/tokens")));
}

static bool create_token(struct ctx *c, struct request *r)
{
    const char *name, *scopes, *secret;
    int64_t days = USUAL_TOKEN_DAYS, gpu_hours;

    return input_line(r, "name", REQUIRED, 60, &name) && input_scopes(c, r, &scopes) && input_int(r, "days", &days)
        && ((days >= 1 && days <= MAX_DAYS) || fail_field(c, "days", "A token lasts from 1 to %d days.", MAX_DAYS))
        && input_token_cap(r, &gpu_hours) && tx_begin(c)
        && tx_end(c, tokens_make(c, &(struct token_order){name, scopes, days, gpu_hours}, &secret))
        && reply_value(r, OBJECT(c, {"name", J(name)}, {"token", J(secret)}));
}

static bool revoke_token(struct ctx *c, struct request *r)
{
    int64_t id;

    return path_int(r, "id", &id) && tx_begin(c) && tx_end(c, token_revoke(c, id))
        && reply_done(r, "/tokens", "The token is revoked.");
}

static bool print_new_token(struct ctx *c, char **arguments)
{
    struct person owner;
    const char *secret;

    return people_named(c, arguments[0], &owner) && tx_begin(c)
        && tx_end(c, token_add(c, &owner, "Made on the command line", "all", USUAL_TOKEN_DAYS, &secret))
        && puts(secret) >= 0;
}

/* A token is made only in a browser or on the command line, so that none can make a stronger or longer one. */
static const struct route routes[] = {
    {GET, "/tokens", SIGNED_IN, list_tokens, "tokens/index", .menu = "API tokens", .menu_group = MENU_PERSONAL},
    {POST, "/tokens", SIGNED_IN, create_token, "tokens/created", .form = "/tokens", .pool = HASHES,
     .is_page_only = true, .needs_recent_sign_in = true},
    {DELETE, "/tokens/:id", SIGNED_IN, revoke_token, .scope = &account_scope},
    {0},
};

static const struct command commands[] = {
    {"token create", "USER", "Prints a new API token with every scope of that user. It lasts 90 days.", 1,
     print_new_token},
    {0},
};

const struct feature tokens_feature = {.routes = routes, .commands = commands};
