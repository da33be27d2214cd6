/* Uploads of any size, by tus 1.0 with its extensions creation, termination and expiration. */
#include "server/features/files/handlers.h"

#include "agent/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "db/db.h"
#include "server/core/http/transfer.h"
#include "server/features/files/channel.h"
#include "server/features/files/headers.h"
#include "server/features/files/paths.h"

#define TUS_VERSION "1.0.0"
#define KEPT_SECONDS DAY

enum { MAX_UNFINISHED = 1000, SWEEP_MS = 5000 };

struct upload {
    const char *id, *path, *metadata;
    int64_t length, inode, turn, expires_at;
    bool replaces, is_whole;
    bool is_executable; /* known only as it begins */
};

static bool speak_tus(struct ctx *c, struct request *r)
{
    reply_header(r, "tus-resumable", TUS_VERSION);
    if (text_equal(input_header(r, "tus-resumable"), TUS_VERSION))
        return true;
    reply_header(r, "tus-version", TUS_VERSION);
    return fail(c, E_MALFORMED, "Send the header \"Tus-Resumable: " TUS_VERSION "\".") || reply_fail_as(r, 412);
}

bool describe_tus(struct ctx *c, struct request *r)
{
    reply_header(r, "tus-resumable", TUS_VERSION);
    reply_header(r, "tus-version", TUS_VERSION);
    reply_header(r, "tus-extension", "creation,termination,expiration");
    return reply_empty(r, 204);
}

static bool input_count(struct ctx *c, struct request *r, const char *header, int64_t *value)
{
    return text_to_int(or_empty(input_header(r, text_lower(c, header))), value)
        || fail(c, E_MALFORMED, "Send the header %s, with a number of bytes.", header);
}

static bool read_metadata(struct ctx *c, struct upload *upload)
{
    struct upload_metadata metadata;

    if (!upload_metadata_read(c, upload->metadata, &metadata))
        return false;
    upload->replaces = metadata.replaces;
    upload->is_executable = metadata.is_executable;
    return path_resolve(c, metadata.path, "path", &upload->path);
}

static json_t *arguments_for(struct ctx *c, const struct upload *upload)
{
    return OBJECT(c, {"path", J(upload->path)}, {"part", J(upload->id)}, {"length", J(upload->length)},
                  {"replaces", J(upload->replaces)}, {"inode", J(upload->inode)});
}

static bool forget(struct ctx *c, const struct upload *upload)
{
    return db_run(c, "DELETE FROM upload WHERE id = ?", IN(upload->id));
}

/* Keeps the present error. False. */
static bool forget_failed(struct ctx *c, const struct upload *upload)
{
    struct error error = recover(c);

    if (forget(c, upload))
        c->error = error;
    return false;
}

/* Takes the outcome of files.append. After a full quota the agent has removed the part. */
static bool note_progress(struct ctx *c, struct request *r, struct upload *upload, bool ok, const json_t *result)
{
    if (!ok)
        return (c->error.code == E_TOO_LARGE || c->error.code == E_NOT_FOUND) && forget_failed(c, upload);
    upload->is_whole = j_int(result, "offset") == upload->length;
    reply_header(r, "upload-offset", text_of_int(c, j_int(result, "offset")));
    if (!upload->is_whole)
        reply_header(r, "upload-expires", clock_format(c, upload->expires_at, HTTP_DATE));
    return !upload->is_whole
        || db_run(c, "UPDATE upload SET is_whole = 1 WHERE id = ? AND NOT is_whole", IN(upload->id));
}

/* This also gives its name to a part that became whole just as the portal or the agent was stopped. */
static bool ask_offset(struct ctx *c, struct request *r, struct upload *upload)
{
    json_t *result = OBJECT(c, {"offset", J(upload->length)});
    bool ok = upload->is_whole || files_call(c, r, "files.append", arguments_for(c, upload), (struct sink){0}, &result);

    return note_progress(c, r, upload, ok, result);
}

/* The row comes before the part, so that no part is ever left without one. */
bool begin_upload(struct ctx *c, struct request *r)
{
    struct upload upload = {new_part_id(c), .metadata = or_empty(input_header(r, "upload-metadata")),
                            .expires_at = clock_now() + KEPT_SECONDS};
    int64_t unfinished;
    json_t *made;

    if (!speak_tus(c, r) || !input_count(c, r, "Upload-Length", &upload.length) || !read_metadata(c, &upload)
        || !db_one(c, "SELECT count(*) FROM upload WHERE person_id = :me AND NOT is_whole", IN(), OUT(&unfinished)))
        return false;
    if (unfinished >= MAX_UNFINISHED)
        return fail(c, E_THROTTLED, "You have %d unfinished uploads. Each is cleared after a day.", MAX_UNFINISHED);
    if (!db_run(c,
                "INSERT INTO upload (id, person_id, path, length, replaces, metadata, expires_at)"
                " VALUES (:id, :me, :path, :length, :replaces, :metadata, :expires_at)",
                IN(upload.id, upload.path, upload.length, upload.replaces, upload.metadata, upload.expires_at)))
        return false;
    json_t *arguments = arguments_for(c, &upload);
    j_set(arguments, "is_executable", upload.is_executable);
    if (!files_call(c, r, "files.begin", arguments, (struct sink){0}, &made))
        return c->error.code != E_UNAVAILABLE && forget_failed(c, &upload);
    upload.path = j_text(made, "path");
    upload.inode = j_int(made, "inode");
    if (!db_run(c, "UPDATE upload SET path = :path, inode = :inode WHERE id = :id",
                IN(upload.path, upload.inode, upload.id))
        || !(upload.length ? note_progress(c, r, &upload, true, NULL) : ask_offset(c, r, &upload)))
        return false;
    reply_header(r, "location", CONCAT(c, request_path(r), "/", upload.id));
    return reply_empty(r, 201);
}

static bool find(struct ctx *c, struct request *r, struct upload *upload)
{
    return (db_one(c,
                   "SELECT id, path, metadata, length, inode, expires_at, replaces, is_whole FROM upload"
                   " WHERE id = ? AND person_id = :me AND expires_at > :now",
                   IN(path_text(r, "id")),
                   OUT(&upload->id, &upload->path, &upload->metadata, &upload->length, &upload->inode,
                       &upload->expires_at, &upload->replaces, &upload->is_whole))
            || not_found(c, "You have no such upload. One that is left for a day is cleared."));
}

bool show_upload(struct ctx *c, struct request *r)
{
    struct upload upload;

    if (!speak_tus(c, r) || !find(c, r, &upload) || !ask_offset(c, r, &upload))
        return false;
    reply_header(r, "upload-length", text_of_int(c, upload.length));
    reply_header(r, "upload-metadata", upload.metadata);
    return reply_empty(r, 200);
}

/* After a change of network the old request may wait for a long time, so a new one takes its place. */
static bool check_turn(struct ctx *c, void *state)
{
    struct upload *upload = state;
    int64_t turn = 0;

    if (!db_one(c, "SELECT turn FROM upload WHERE id = ?", IN(upload->id), OUT(&turn)) && !recover_from(c, E_NOT_FOUND))
        return false;
    if (turn != upload->turn)
        return fail(c, E_CONFLICT, "A later request has taken over this upload, or ended it.");
    if (upload->expires_at > clock_now() + KEPT_SECONDS - HOUR)
        return true;
    upload->expires_at = clock_now() + KEPT_SECONDS;
    return db_run(c, "UPDATE upload SET expires_at = :expires_at WHERE id = :id", IN(upload->expires_at, upload->id));
}

bool continue_upload(struct ctx *c, struct request *r)
{
    struct upload *upload = NEW(c, struct upload, 1);
    json_t *result;
    int64_t offset;

    if (!speak_tus(c, r) || !find(c, r, upload))
        return false;
    if (!text_starts(input_header(r, "content-type"), "application/offset+octet-stream"))
        return fail(c, E_MALFORMED, "The body's type must be application/offset+octet-stream.")
            || reply_fail_as(r, 415);
    if (!input_count(c, r, "Upload-Offset", &offset))
        return false;
    if (offset > upload->length || (upload->is_whole && offset != upload->length))
        return fail(c, E_CONFLICT, "That is not where this upload stands. Ask for its offset with HEAD.");
    if (body_size(r) > upload->length - offset)
        return fail(c, E_TOO_LARGE, "That would make the upload longer than its Upload-Length.");
    if (upload->is_whole)
        return ask_offset(c, r, upload) && reply_empty(r, 204);
    if (!db_one(
            c, "UPDATE upload SET turn = turn + 1, expires_at = :now + :kept WHERE id = :id RETURNING turn, expires_at",
            IN(NAMED(kept, KEPT_SECONDS), upload->id), OUT(&upload->turn, &upload->expires_at)))
        return false;

    json_t *arguments = arguments_for(c, upload);
    j_set(arguments, "offset", offset);
    request_also_check(r, check_turn, upload);
    bool ok = files_send(c, r, "files.append", arguments, NULL, &result);
    return note_progress(c, r, upload, ok, result) && reply_empty(r, 204);
}

bool end_upload(struct ctx *c, struct request *r)
{
    struct upload upload;

    return speak_tus(c, r) && find(c, r, &upload)
        && (upload.is_whole || files_call(c, r, "files.discard", arguments_for(c, &upload), (struct sink){0}, NULL))
        && forget(c, &upload) && reply_empty(r, 204);
}

/* One whose file system does not answer is tried again in an hour, so that the others have their turn. */
static bool sweep(struct ctx *c, void *state)
{
    struct upload upload = {0};
    const char *username;

    if (!db_one(c,
                "SELECT upload.id, path, is_whole, username FROM upload JOIN person ON person.id = person_id"
                " WHERE upload.expires_at <= :now ORDER BY is_whole, upload.expires_at LIMIT 1",
                IN(), OUT(&upload.id, &upload.path, &upload.is_whole, &username)))
        return recover_from(c, E_NOT_FOUND);
    worker_wake(&upload_sweeper);
    if (upload.is_whole)
        return db_run(c, "DELETE FROM upload WHERE is_whole AND expires_at <= :now", IN());

    json_t *arguments = arguments_for(c, &upload);
    j_set(arguments, "user", username);
    if (agent_call(c, "files.discard", arguments, NULL))
        return forget(c, &upload);

    struct error error = recover(c);
    log_warning("An abandoned upload of %s could not be cleared (%s).", username, error_name(error.code));
    if (error.code != E_UNAVAILABLE && error.code != E_THROTTLED)
        return forget(c, &upload);
    return db_run(c, "UPDATE upload SET expires_at = :now + :delay WHERE id = :id", IN(NAMED(delay, HOUR), upload.id));
}

struct worker upload_sweeper = WORKER(.round = sweep, .period_ms = SWEEP_MS);
