/* The request kind `storage`: more room for a while, or more time for a grant or a folder. */
#include "server/features/storage/kinds.h"

#include "base/size.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/storage/ends.h"
#include "server/features/storage/folders.h"
#include "server/features/storage/spaces.h"
#include "server/features/storage/views.h"

static bool check_may_ask(struct ctx *c, const struct space *space)
{
    return space->owner_id == c->actor.id
        || fail(c, E_FORBIDDEN, "Only the owner of %s can ask for that.", space_title(c, space));
}

static bool read_space(struct ctx *c, struct request *r, struct space *space)
{
    const char *folder;
    struct person me;

    return people_me_on_cluster(c, &me) && input_line(r, "folder", OPTIONAL, 100, &folder)
        && (space_find_named(c, *folder ? "folder" : "home", *folder ? folder : me.username, space)
            || invalid_if_not_found(c, "folder"))
        && check_may_ask(c, space);
}

static bool check_is_later(struct ctx *c, int64_t until, int64_t ends_at)
{
    return until > ends_at || fail_field(c, "until", "It already lasts until %s.", end_in_words(c, ends_at));
}

static bool read_more_room(struct ctx *c, struct request *r, struct request_row *request, struct space *space)
{
    int64_t bytes;

    if (!read_space(c, r, space) || !input_amount(r, "extra", &bytes))
        return false;
    if (!space->limit_bytes || !text_equal(space->state, "open"))
        return fail(c, E_CONFLICT, space->limit_bytes ? "That folder is not open." : "There is no limit to add to.");
    j_set(request->details, "extra_bytes", bytes);
    request->summary = text_format(c, "%s more for %s", size_format(c, bytes), space_title(c, space));
    return true;
}

static bool read_longer_grant(struct ctx *c, int64_t grant_id, int64_t until, struct request_row *request,
                              struct space *space)
{
    int64_t space_id, bytes, ends_at;

    if (!(db_one(c,
                 "SELECT space_id, extra_bytes, storage_grant.ends_at FROM storage_grant"
                 " JOIN visible_space space ON space.id = space_id WHERE storage_grant.id = ?",
                 IN(grant_id), OUT(&space_id, &bytes, &ends_at))
          || not_found(c, "There is no such grant."))
        || !space_get(c, space_id, space) || !check_may_ask(c, space) || !check_is_later(c, until, ends_at))
        return false;
    j_set(request->details, "extends_grant", grant_id);
    j_set(request->details, "extra_bytes", bytes);
    request->summary = text_format(c, "Keep the extra %s for %s", size_format(c, bytes), space_title(c, space));
    return true;
}

static bool read_longer_folder(struct ctx *c, struct request *r, int64_t until, struct request_row *request,
                               struct space *space)
{
    if (!read_space(c, r, space) || !(space->ends_at || fail(c, E_CONFLICT, "There is no end to put off."))
        || !check_is_later(c, until, space->ends_at))
        return false;
    j_set(request->details, "extends_folder", YES);
    request->summary = text_format(c, "Keep %s", space_title(c, space));
    return true;
}

static bool read_request(struct ctx *c, struct request *r, struct request_row *request)
{
    int64_t grant_id = 0, until;
    struct space space;

    if (!input_int(r, "grant", &grant_id) || !input_until(r, &until)
        || !(grant_id                  ? read_longer_grant(c, grant_id, until, request, &space)
             : input_flag(r, "extend") ? read_longer_folder(c, r, until, request, &space)
                                       : read_more_room(c, r, request, &space)))
        return false;
    bool is_cut_short = space.ends_at && until > space.ends_at && !j_bool(request->details, "extends_folder");
    if (is_cut_short && (until = space.ends_at) <= clock_now())
        return fail(c, E_CONFLICT, "That folder has ended. Ask for more time for it first.");
    j_set(request->details, "space_id", space.id);
    j_set(request->details, "until", clock_rfc3339(c, until));
    request->summary = text_format(c, "%s until %s%s", request->summary, clock_format(c, until, "%-d %b %Y"),
                                   is_cut_short ? ", when the folder ends" : "");
    return db_one(c, "SELECT team_id FROM space WHERE id = ?", IN(space.id), OUT(&request->team_id));
}

static bool is_extension(const struct request_row *request)
{
    return j_int(request->details, "extends_grant") || j_bool(request->details, "extends_folder");
}

static bool opened(struct ctx *c, const struct request_row *request, bool *is_approved)
{
    int64_t bytes = j_int(request->details, "extra_bytes"), until, held_bytes;

    if (is_extension(request) || bytes > storage_config.policy_bytes)
        return true;
    if (!request_end(c, request, &until)
        || !db_one(c,
                   "SELECT sum(extra_bytes) FROM storage_grant JOIN request ON request.id = request_id"
                   " WHERE person_id = ? AND NOT is_over",
                   IN(request->person_id), OUT(&held_bytes)))
        return false;
    /* A date stands for its last second, so the last day that policy allows counts as within it. */
    *is_approved = until / DAY <= (clock_now() + storage_config.policy_seconds) / DAY
                && held_bytes + bytes <= storage_config.policy_total_bytes;
    return true;
}

static bool show(struct ctx *c, struct request *r, const struct request_row *request)
{
    json_t *space, *grants;
    int64_t id = j_int(request->details, "space_id");

    if (!view_space(c, id, &space))
        return recover_from(c, E_NOT_FOUND);
    if (!view_grants(c, id, &grants))
        return false;
    j_set(r->view, "space", space);
    j_set(r->view, "grants", grants);
    const char *place;
    return db_one(c, "SELECT place FROM space_status WHERE id = ?", IN(j_int(space, "id")), OUT(&place))
        && request_show_volume(c, r, place, j_int(request->details, "extra_bytes"));
}

static bool add_grant(struct ctx *c, const struct request_row *request, const struct space *space, int64_t until)
{
    int64_t bytes = j_int(request->details, "extra_bytes");

    return db_run(c,
                  "INSERT INTO storage_grant (space_id, request_id, extra_bytes, created_at, ends_at,"
                  " reminded_days) VALUES (:space_id, :request_id, :bytes, :now, :until,"
                  " (:until - :now) / 86400 + 1)",
                  IN(space->id, request->id, bytes, until))
        && space_audit(c, "storage.granted", space, request->summary);
}

static bool extend_grant(struct ctx *c, const struct request_row *request, const struct space *space, int64_t until)
{
    return db_run(c,
                  "UPDATE storage_grant SET is_over = 0, ends_at = :until,"
                  " reminded_days = (:until - :now) / 86400 + 1 WHERE id = :extends_grant AND ends_at < :until",
                  IN(until, j_int(request->details, "extends_grant")))
        && space_audit(c, "storage.grant_extended", space, request->summary);
}

static bool approved(struct ctx *c, struct request *r, struct request_row *request)
{
    struct space space;
    int64_t until;

    if (!request_end(c, request, &until) || !space_get(c, j_int(request->details, "space_id"), &space))
        return false;
    if (j_bool(request->details, "extends_folder"))
        return until <= space.ends_at || folder_extend(c, &space, until);
    if (space.ends_at && until > space.ends_at) /* its end was brought forward meanwhile */
        until = space.ends_at;
    return (is_extension(request) ? extend_grant(c, request, &space, until) : add_grant(c, request, &space, until))
        && space_sync_later(c, space.id); /* while it waits, the old limit is not taken for drift */
}

static bool is_revocable(const struct request_row *request)
{
    return !is_extension(request);
}

static bool revoked(struct ctx *c, const struct request_row *request)
{
    return db_run(c, "DELETE FROM storage_grant WHERE request_id = ?", IN(request->id))
        && space_sync_later(c, j_int(request->details, "space_id"));
}

static bool set_limit(struct ctx *c, const struct request_row *request)
{
    return space_sync(c, j_int(request->details, "space_id"));
}

static bool applied(struct ctx *c, const struct request_row *request)
{
    struct space space;

    if (!space_get(c, j_int(request->details, "space_id"), &space))
        return recover_from(c, E_NOT_FOUND);
    return space_mail(c, &space,
                      space.is_enforced ? "Your storage request is in force" : "Your storage request is approved",
                      text_format(c, "%s.\n\nThe limit of %s is now %s.%s", request->summary, space.path,
                                  space.limit_bytes ? size_format(c, space.limit_bytes) : "unlimited",
                                  space.is_enforced ? "" : " This site does not enforce it."));
}

static const struct request_step steps[] = {{"Set the limit on the file system", set_limit}, {0}};

const struct request_kind storage_kind = {"storage",
                                          steps,
                                          &apply_storage_task,
                                          .read = read_request,
                                          .opened = opened,
                                          .show = show,
                                          .approved = approved,
                                          .is_revocable = is_revocable,
                                          .revoked = revoked,
                                          .applied = applied};
