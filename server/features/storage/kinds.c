#include "server/features/storage/kinds.h"

#include "base/names.h"
#include "base/size.h"
#include "server/core/accounts/people.h"
#include "server/features/storage/ends.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/spaces.h"
#include "server/features/storage/views.h"

const struct task_kind apply_storage_task = REQUEST_TASK("apply_storage_request", &grants_lane);
const struct task_kind apply_folder_task = REQUEST_TASK("apply_folder_request", &folders_lane);

bool input_amount(struct request *r, const char *name, int64_t *bytes)
{
    return input_size(r, name, bytes)
        && (*bytes <= storage_config.largest_request_bytes
            || fail_field(r->c, name, "That is more than %s, the most that this site gives at once.",
                          size_format(r->c, storage_config.largest_request_bytes)));
}

bool input_until(struct request *r, int64_t *time)
{
    return input_future(r, "until", time) && (*time || fail_field(r->c, "until", "Say until when it is needed."));
}

bool input_folder_name(struct request *r, const char **name)
{
    return input_line(r, "name", REQUIRED, 100, name)
        && (name_is_valid(*name) || fail_field(r->c, "name", "The name must be " NAME_RULE "."));
}

static bool input_people(struct request *r, const char *field, const char *owner, json_t **names)
{
    struct ctx *c = r->c;
    json_t *typed, *name;
    int64_t person_id;
    size_t i;

    if (!input_list(r, field, &typed))
        return false;

    char *all = j_join(c, typed, ",");
    for (char *at = all; (at = strpbrk(at, SPACES));)
        *at = ',';
    typed = j_split(c, all, ',');
    if (json_array_size(typed) >= MAX_FOLDER_MEMBERS / 2)
        return fail_field(c, field, "Name fewer than %d people here.", MAX_FOLDER_MEMBERS / 2);
    *names = j_array(c);
    json_array_foreach (typed, i, name) {
        const char *username;

        if (!people_spell(c, json_string_value(name), &username) || !folder_find_person(c, field, username, &person_id))
            return false;
        if (!text_equal(username, owner) && !j_includes(*names, username))
            j_push(*names, username);
    }
    return true;
}

bool input_members(struct request *r, const char *owner, json_t **writers, json_t **readers)
{
    json_t *name;
    size_t i;

    if (!input_people(r, "members", owner, writers) || !input_people(r, "readers", owner, readers))
        return false;
    json_array_foreach (*readers, i, name)
        if (j_includes(*writers, json_string_value(name)))
            return fail_field(r->c, "readers", "%s is in both lists.", json_string_value(name));
    return folder_check_new_members(r->c, input_bytes(r, "group").data, *writers, *readers);
}

bool request_end(struct ctx *c, const struct request_row *request, int64_t *time)
{
    *time = 0;
    return (clock_parse(or_empty(j_text(request->details, "until")), time) && *time > clock_now())
        || fail(c, E_CONFLICT, "This was asked for until %s, which has passed. Reject it, and they can ask again.",
                end_in_words(c, *time));
}

bool request_show_volume(struct ctx *c, struct request *r, const char *kind, int64_t asked_bytes)
{
    json_t *volumes;

    if (!c->actor.is_admin)
        return true;
    if (!view_volumes(c, kind, &volumes))
        return false;

    const json_t *free_bytes = j_get(json_array_get(volumes, 0), "free_bytes");
    j_set(r->view, "volumes", volumes);
    j_set(r->view, "exceeds_free", (bool)(json_is_integer(free_bytes) && asked_bytes > json_integer_value(free_bytes)));
    return true;
}
