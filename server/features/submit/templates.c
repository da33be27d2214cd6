#include "server/features/submit/templates.h"

#include "base/crypto.h"
#include "db/audit.h"
#include "db/db.h"
#include "server/features/submit/built_in.h"
#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/setup.h"
#include "server/features/submit/submit.h"

enum { MAX_TEMPLATES_OF_A_PERSON = 100 };

struct place {
    const char *scope;
    int64_t team_id;
};

bool job_templates_list(struct ctx *c, json_t **rows)
{
    if (!db_rows(c,
                 "SELECT id, name, scope, \"group\", author, saved_at, can_change FROM visible_template"
                 " ORDER BY scope <> 'personal', scope, \"group\", name",
                 IN(), rows))
        return false;
    built_in_list(c, *rows);
    return true;
}

bool job_templates_find(struct ctx *c, int64_t id, json_t **row)
{
    if (built_in_has(id))
        return built_in_find(c, id, row);
    return db_row(c,
                  "SELECT id, name, scope, \"group\", author, saved_at, can_change, script, folder"
                  " FROM visible_template WHERE id = ?",
                  IN(id), row)
        || not_found(c, "There is no such template among those that you can see.");
}

bool job_templates_places(struct ctx *c, const char *chosen, json_t **places)
{
    return db_rows(c,
                   "SELECT value, label, value = ? AS is_chosen FROM (SELECT 'personal' AS value, 'Only me' AS label"
                   " UNION ALL SELECT 'group:' || name, 'The group ' || name FROM team WHERE :admin OR id IN my_team"
                   " UNION ALL SELECT 'site', 'Everyone' WHERE :admin)",
                   IN(chosen), places);
}

static bool read_place(struct ctx *c, struct request *r, struct place *place)
{
    const char *text;

    if (!input_line(r, "shared_with", OPTIONAL, 100, &text))
        return false;
    *place = (struct place){*text ? text_from(c, text, strcspn(text, ":")) : "personal"};
    if (text_equal(text, "site"))
        return c->actor.is_admin || fail(c, E_FORBIDDEN, "Only an admin can share a template with everyone.");
    if (!text_starts(text, "group:"))
        return !*text || text_equal(text, "personal")
            || fail_field(c, "shared_with", "A template is shared with personal, group:NAME or site.");
    text += strlen("group:");
    return db_one(c, "SELECT id FROM team WHERE name = ? AND (:admin OR id IN my_team)", IN(text), OUT(&place->team_id))
        || (recover_from(c, E_NOT_FOUND) && fail_field(c, "shared_with", "You are not in the group %s.", text));
}

static bool add(struct ctx *c, const struct place *place, const char *name, const char *script, int64_t *id)
{
    int64_t count;

    return db_one(c, "SELECT count(*) FROM job_template WHERE person_id = :me", IN(), OUT(&count))
        && (count < MAX_TEMPLATES_OF_A_PERSON
            || fail(c, E_CONFLICT, "You have made %d templates. Remove one first.", MAX_TEMPLATES_OF_A_PERSON))
        && db_one(c,
                  "INSERT INTO job_template (scope, person_id, team_id, name, script, saved_at)"
                  " VALUES (:scope, :me, nullif(:team_id, 0), :name, :script, :now) RETURNING id",
                  IN(place->scope, place->team_id, name, script), OUT(id));
}

static bool store(struct ctx *c, const struct place *place, const char *name, const char *script, bool may_replace,
                  int64_t *id)
{
    bool can_change;

    if (!db_one(c,
                "SELECT id, can_change FROM visible_template WHERE scope = :scope"
                " AND team_id IS nullif(:team_id, 0) AND name = :name",
                IN(place->scope, place->team_id, name), OUT(id, &can_change)))
        return recover_from(c, E_NOT_FOUND) && add(c, place, name, script, id);
    if (!can_change || !may_replace)
        return fail(c, E_CONFLICT, "There is a template called %s already. %s", name,
                    can_change ? "Choose another name, or say that it is to be replaced."
                               : "Only its author or the group's lead can replace it.")
            || blame_field(c, "name");
    return db_run(c, "UPDATE job_template SET script = :script, person_id = :me, saved_at = :now WHERE id = :id",
                  IN(script, *id));
}

/* A script or a dstack task, as it is to be kept. */
static bool check_script(struct ctx *c, const char **script)
{
    struct dstack_task task;
    struct sbatch_job job;

    if (dstack_is_task(c, *script))
        return dstack_read(c, *script, &task);
    if (!sbatch_read(c, *script, &job))
        return false;
    *script = setup_remove(c, job.script);
    return true;
}

bool save_job_template(struct ctx *c, struct request *r)
{
    const char *name, *script, *folder;
    struct place place;
    json_t *row;
    int64_t id;

    return input_script(r, &script)
        && (!secret_is_private_key(script)
            || fail_field(c, "script", "The script holds a private key, so it was not saved."))
        && (check_script(c, &script) || blame_field(c, "script")) && input_line(r, "name", REQUIRED, 80, &name)
        && input_line(r, "folder", OPTIONAL, 1000, &folder) && read_place(c, r, &place) && tx_begin(c)
        && tx_end(c, store(c, &place, name, script, input_flag(r, "replace"), &id)
                         && db_run(c, "UPDATE job_template SET folder = :folder WHERE id = :id", IN(folder, id))
                         && audit(c, "job_template.saved", text_format(c, "template %" PRId64, id), place.scope))
        && job_templates_find(c, id, &row) && reply_created(r, row, "/jobs/templates", "The template is saved.");
}

bool list_job_templates(struct ctx *c, struct request *r)
{
    json_t *rows, *places;
    bool lacks_account;

    if (!db_one(c, "SELECT home IS NULL FROM person WHERE id = :me", IN(), OUT(&lacks_account))
        || !job_templates_list(c, &rows) || !job_templates_places(c, input_bytes(r, "shared_with").data, &places))
        return false;
    j_set(r->view, "places", places);
    j_set(r->view, "lacks_account", lacks_account);
    j_set(r->view, "script", script_as_sent(r));
    return reply_whole_list(r, table_of_objects(c, rows));
}

bool show_job_template(struct ctx *c, struct request *r)
{
    json_t *row;
    int64_t id;

    return path_int(r, "id", &id) && job_templates_find(c, id, &row) && reply_value(r, row);
}

bool remove_job_template(struct ctx *c, struct request *r)
{
    json_t *row;
    int64_t id;

    return path_int(r, "id", &id) && job_templates_find(c, id, &row)
        && (!built_in_has(id) || fail(c, E_FORBIDDEN, "A site template of the same name can take this one's place."))
        && (j_bool(row, "can_change")
            || fail(c, E_FORBIDDEN, "Only its author, its group's lead or an admin can remove a template."))
        && tx_begin(c)
        && tx_end(c, db_run(c, "DELETE FROM job_template WHERE id = ?", IN(id))
                         && audit(c, "job_template.removed", text_format(c, "template %" PRId64, id),
                                  j_text(row, "scope")))
        && reply_done(r, "/jobs/templates", "The template is removed.");
}
