/* Who may read a gated or private entry. The list reaches its files as an ACL, or as a Unix group.
 *
 * RETURNING uses typeof(), because there SQLite 3.40 gets IS NULL wrong if the table's first column is NOT NULL. */
#include "server/features/models/models.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/site.h"
#include "server/core/messages/messages.h"

static const char *link_to(struct ctx *c, const struct model *model)
{
    return site_link(c, "%s", models_path(c, model->id));
}

bool models_accept_licence(struct ctx *c, const struct model *model)
{
    bool is_waiting;

    if (!model->is_gated)
        return fail(c, E_CONFLICT, "%s is not gated: there is nothing to accept.", model->repo.name);
    if (!db_one(c,
                "INSERT INTO model_reader (model_id, person_id, accepted_at) VALUES (?, :me, :now)"
                " ON CONFLICT DO UPDATE SET accepted_at = :now WHERE accepted_at IS NULL"
                " RETURNING typeof(allowed_at) = 'null' AND (SELECT state = 'ready' FROM model"
                " WHERE id = model_id)",
                IN(model->id), OUT(&is_waiting)))
        return recover_from(c, E_NOT_FOUND);
    return audit(c, "model.licence_accepted", model->repo.name, NULL)
        && (!is_waiting
            || message_admins(
                c, text_format(c, "%s asks to read %s", c->actor.name, model->repo.name),
                text_format(c, "They have accepted its licence. You can let them in here:\n%s", link_to(c, model))));
}

static bool find_reader(struct ctx *c, const struct model *model, const char *username, struct person *person)
{
    return (model->is_restricted || fail(c, E_CONFLICT, "Everyone can read %s.", model->repo.name))
        && (people_named(c, username, person) || invalid_if_not_found(c, "user"));
}

bool models_allow(struct ctx *c, const struct model *model, const char *username)
{
    struct person person;
    bool has_accepted;

    return find_reader(c, model, username, &person)
        && (person.home || fail_field(c, "user", "%s has no account on the cluster.", username))
        && db_one(c,
                  "INSERT INTO model_reader (model_id, person_id, allowed_at) VALUES (:model_id, :person_id, :now)"
                  " ON CONFLICT DO UPDATE SET allowed_at = :now RETURNING typeof(accepted_at) <> 'null'",
                  IN(model->id, person.id), OUT(&has_accepted))
        && (has_accepted || !model->is_gated || fail_field(c, "user", "%s has not accepted the licence.", username))
        && audit(c, "model.reader_allowed", model->repo.name, username) && task_add(c, &model_readers_task, model->id)
        && message_person(
               c, person.id, text_format(c, "You may read %s", model->repo.name),
               text_format(c, "An admin has let you in. This page shows how to load it:\n%s", link_to(c, model)));
}

bool models_disallow(struct ctx *c, const struct model *model, const char *username)
{
    struct person person;

    return find_reader(c, model, username, &person)
        && (db_one(c, "DELETE FROM model_reader WHERE model_id = :model_id AND person_id = :person_id RETURNING 1",
                   IN(model->id, person.id), OUT())
            || not_found(c, "They are not on the list."))
        && audit(c, "model.reader_removed", model->repo.name, username) && task_add(c, &model_readers_task, model->id);
}

bool models_restrict(struct ctx *c, const struct model *model)
{
    return db_run(c, "UPDATE model SET is_restricted = 1 WHERE id = ?", IN(model->id))
        && audit(c, "model.restricted", model->repo.name, NULL) && task_add(c, &model_readers_task, model->id);
}

bool models_apply_readers(struct ctx *c, int64_t id, int64_t newcomer_id)
{
    json_t *users, *result;
    struct model model;

    if (!models_get(c, id, &model))
        return false;
    if (!model.is_restricted)
        return true;
    return db_column(c,
                     "SELECT username FROM person WHERE home IS NOT NULL AND state NOT IN ('suspended', 'closed')"
                     " AND (id = :newcomer_id OR id IN (SELECT person_id FROM model_reader WHERE model_id = :id"
                     " AND allowed_at IS NOT NULL))",
                     IN(newcomer_id, id), &users)
        && models_call(c, "models.set_readers", &model, OBJECT(c, {"users", J(users)}), &result)
        && db_run(c, "UPDATE model SET unix_group = :unix_group WHERE id = :id", IN(j_text(result, "unix_group"), id));
}

static bool set_readers(struct ctx *c, int64_t id)
{
    return models_apply_readers(c, id, 0);
}

/* In the lane of downloads, so that a finishing one cannot put back an older list. */
const struct task_kind model_readers_task = {"set_model_readers", "Set who may read a model", &download_lane,
                                             .run = set_readers, .retry_forever = true};

bool readers_follow_person(struct ctx *c, int64_t person_id, enum person_change change)
{
    json_t *ids;

    if (change != STATE_CHANGED)
        return true;
    return db_column(c,
                     "SELECT model_id FROM model_reader JOIN model ON model.id = model_id WHERE person_id = ?"
                     " AND allowed_at IS NOT NULL AND is_restricted AND model.state = 'ready'",
                     IN(person_id), &ids)
        && task_add_each(c, &model_readers_task, ids);
}

bool readers_follow_restore(struct ctx *c)
{
    json_t *ids;

    return db_column(c, "SELECT id FROM model WHERE is_restricted AND state = 'ready'", IN(), &ids)
        && task_add_each(c, &model_readers_task, ids);
}
