#include "server/features/apps/apps.h"

#include "db/db.h"
#include "server/core/mirror/jobs.h"
#include "server/features/apps/kinds.h"
#include "server/features/apps/settings.h"
#include "server/features/jobs/jobs.h"
#include "server/features/keys/keys.h"

/* As web/apps/supervisor.bash exits. */
enum { NO_GUARD = 121, NOT_INSTALLED = 122, NO_FOLDER = 123, NO_PORT = 124, NO_ENVIRONMENT = 125, NO_PROGRAM = 127 };

enum { ENDED_CARDS = 5 };

static const char *explain_exit(struct ctx *c, const struct app_kind *kind, int64_t code)
{
    if (code == NO_PROGRAM && kind && *kind->program)
        return text_format(c, "The program %s was not found on the node. %s", kind->program, kind->missing);
    if (code == NO_PROGRAM)
        return "A program was not found on the node. The log names it. Choose an environment that has it.";
    if (code == NO_GUARD)
        return "It was not started, because this node cannot run the guard that keeps other users out. The log says why.";
    if (code == NOT_INSTALLED)
        return "Its program could not be installed. The log says why.";
    if (code == NO_FOLDER)
        return "Its working directory is not on the node. Check its name.";
    if (code == NO_ENVIRONMENT)
        return "Its environment could not be activated. Give the folder of a virtual environment, or the name of a "
               "conda environment if your set-up lines put conda on PATH.";
    return code == NO_PORT ? "It found no free port on its node. Start it again." : NULL;
}

static bool explain(struct ctx *c, const json_t *card, const struct app_kind *kind, const char **sentence)
{
    const char *state = j_text(card, "state");
    struct job job;

    if (!j_bool(card, "can_open") && !text_equal(state, "ended"))
        *sentence = "You have left the group that it runs in, so the portal no longer opens it.";
    else if (j_text(card, "explanation"))
        *sentence = j_text(card, "explanation");
    else if (text_has_word("starting ready", state))
        *sentence = text_equal(state, "ready") ? "" : "It has a node, and its program is not listening yet.";
    else if ((*sentence = explain_exit(c, kind, j_int(card, "exit_code"))))
        return true;
    else if (job_find(c, or_empty(j_text(card, "job_id")), &job))
        return job_explain(c, &job, sentence);
    else
        *sentence = text_equal(state, "ended") ? "" : "The portal is waiting to see its job in Slurm's queue.";
    return !c->error.code || recover_from(c, E_NOT_FOUND);
}

static bool complete(struct ctx *c, json_t *card)
{
    const struct app_kind *kind = app_kind_named(j_text(card, "kind"));
    bool is_over = text_equal(j_text(card, "state"), "ended");
    bool is_terminal = j_bool(card, "is_terminal");
    bool is_reachable = (is_terminal || apps_are_proxied()) && j_bool(card, "can_open") && !is_over;
    const char *sentence;

    if (!explain(c, card, kind, &sentence))
        return false;
    j_set(card, "explanation",
          j_bool(card, "is_stopping") ? CONCAT(c, sentence, " Its job holds its node until Slurm has cancelled it.")
                                      : sentence);
    j_set(card, "url", is_reachable && !is_terminal ? app_origin(c, j_text(card, "label")) : NULL);
    j_set(card, "can_open", (bool)(is_reachable && text_equal(j_text(card, "state"), "ready")));
    j_set(card, "is_service", (bool)(kind && kind->is_service));
    j_set(card, "can_install", (bool)(j_int(card, "exit_code") == NO_PROGRAM && kind && (*kind->pip || *kind->conda)));
    if (is_over) {
        j_set(card, "seconds_left", json_null());
        j_set(card, "idle_stop_at", json_null());
    }
    json_object_del(card, "label");
    json_object_del(card, "exit_code");
    return true;
}

bool apps_list(struct ctx *c, json_t **cards)
{
    json_t *card;
    size_t i;

    if (!db_rows(c,
                 "SELECT * FROM app_card WHERE id IN (SELECT id FROM app INDEXED BY app_live"
                 " WHERE ended_at IS NULL AND (person_id = :me OR is_shared) UNION SELECT id FROM (SELECT id"
                 " FROM app WHERE person_id = :me AND ended_at IS NOT NULL ORDER BY id DESC LIMIT :ended_cards))"
                 " ORDER BY state = 'ended', id DESC",
                 IN(app_config.warning_seconds, ENDED_CARDS), cards))
        return false;
    json_array_foreach (*cards, i, card)
        if (!complete(c, card))
            return false;
    return true;
}

bool apps_find(struct ctx *c, int64_t id, json_t **card)
{
    return (db_row(c, "SELECT * FROM app_card WHERE id = :id", IN(app_config.warning_seconds, id), card)
            || not_found(c, "There is no such app among those that you can see."))
        && complete(c, *card);
}

static const char *replace(struct ctx *c, const char *text, const char *word, const char *value)
{
    const char *found = strstr(text, word);

    return found ? text_format(c, "%.*s%s%s", (int)(found - text), text, value, found + strlen(word)) : text;
}

bool apps_add_tunnel(struct ctx *c, json_t *card)
{
    const struct app_kind *kind = app_kind_named(j_text(card, "kind"));
    const char *node, *secret, *user = c->actor.name;
    int64_t id = j_int(card, "id"), port;

    if (!j_bool(card, "is_mine") || j_bool(card, "is_terminal") || !text_equal(j_text(card, "state"), "ready"))
        return true;
    if (!db_one(c, "SELECT node || :node_suffix, port, secret FROM app WHERE id = :id", IN(app_config.node_suffix, id),
                OUT(&node, &port, &secret)))
        return false;

    const char *login = text_format(c, "%s@%s", user, keys_login_host(c));
    const char *place = text_format(c, "%s:%" PRId64, node, port);
    const char *command =
        text_format(c, "ssh -N -p %" PRId64 " -L %" PRId64 ":%s %s", keys_login_port(), port, place, login);
    const char *config =
        text_format(c, "Host app-%" PRId64 "\n    HostName %s\n    User %s\n    ProxyJump %s:%" PRId64 "\n", id, node,
                    user, login, keys_login_port());
    j_set(card, "tunnel",
          OBJECT(c, {"node", J(node)}, {"port", J(port)}, {"secret", J(secret)}, {"command", J(command)},
                 {"url", J(text_format(c, "http://localhost:%" PRId64, port))}, {"ssh_config", J(config)},
                 {"usage", J(replace(c, kind ? kind->usage : "", "ADDRESS", text_format(c, "http://%s", place)))}));
    return true;
}

bool apps_add_install_form(struct ctx *c, json_t *card)
{
    json_t *fields;

    if (!j_bool(card, "can_install"))
        return true;
    if (!db_rows(c, "SELECT key, value FROM app, json_each(form) WHERE app.id = ?", IN(j_int(card, "id")), &fields))
        return false;
    j_set(card, "form_fields", fields);
    return true;
}

/* Most jobs are told from an app's by their name alone. */
bool apps_describe_job(struct ctx *c, const struct job *job, json_t **app)
{
    const char *digits = strrchr(job->name, '-');

    if (!digits || strlen(digits + 1) != LABEL_DIGITS || !text_equal(job->user, c->actor.name))
        return true;
    return db_row(c,
                  "SELECT id, name, state = 'ready' AND is_usable AND (is_terminal OR :is_proxied) AS can_open"
                  " FROM app_status WHERE label = :name AND person_id = :me AND job_id = :base_id",
                  IN(NAMED(is_proxied, apps_are_proxied()), job->name, job->base_id), app)
        || recover_from(c, E_NOT_FOUND);
}
