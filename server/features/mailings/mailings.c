/* An admin's email to everyone, or to a group. Each person gets a message of their own. */
#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/groups.h"
#include "server/core/messages/messages.h"
#include "server/core/messages/outbox.h"
#include "server/core/portal/feature.h"

enum { BATCH = 50, MAX_SUBJECT_CHARACTERS = 150, MAX_TEXT_CHARACTERS = 20000 };

static const struct task_kind mailing_task;

static bool queue_batch(struct ctx *c, int64_t id)
{
    const char *subject, *text;
    int64_t team_id, last_id;
    json_t *people, *person;
    size_t i;

    if (!db_one(c,
                "SELECT team_id, last_person_id, subject, text || char(10, 10) || full_name || ', ' || email"
                " FROM mailing JOIN person ON person.id = author_id WHERE mailing.id = ?",
                IN(id), OUT(&team_id, &last_id, &subject, &text)))
        return recover_from(c, E_NOT_FOUND);
    if (!db_column(c, "SELECT id FROM mailing_recipient WHERE id > :last_id ORDER BY id LIMIT :batch",
                   IN(team_id, last_id, BATCH), &people))
        return false;
    json_array_foreach (people, i, person)
        if (!message_person(c, last_id = json_integer_value(person), subject, text))
            return false;
    return db_run(c, "UPDATE mailing SET last_person_id = :last_id WHERE id = :id", IN(last_id, id))
        && (json_array_size(people) < BATCH || task_add_at(c, &mailing_task, id, clock_now() + 1));
}

/* A batch at a time, so that someone's password link never waits behind thousands of these. */
static bool send_batch(struct ctx *c, int64_t id)
{
    return tx_begin(c) && tx_end(c, queue_batch(c, id));
}

static const struct task_kind mailing_task = {"mailing", "Email people", &mail_lane, .run = send_batch};

static bool list_mailings(struct ctx *c, struct request *r)
{
    struct table rows;
    json_t *groups;
    int64_t before;

    if (!input_cursor(r, &before) || !groups_on_offer(c, input_bytes(r, "group").data, &groups)
        || !db_table(c,
                     "SELECT mailing.id AS cursor, mailing.id, username AS author, team.name AS 'group',"
                     " subject, text, recipient_count, mailing.created_at FROM mailing"
                     " JOIN person ON person.id = author_id LEFT JOIN team ON team.id = team_id"
                     " WHERE cursor < ?" LIST_ORDER,
                     IN(before), &rows))
        return false;
    j_set(r->view, "groups", groups);
    return reply_list(r, rows);
}

static bool add(struct ctx *c, int64_t team_id, const char *subject, const char *text, json_t **made)
{
    int64_t count;
    bool is_repeat;

    return db_one(c,
                  "SELECT count(*) FROM mailing WHERE coalesce(team_id, 0) = :team_id AND subject = :subject"
                  " AND text = :text AND created_at > :now - 600",
                  IN(team_id, subject, text), OUT(&is_repeat))
        && (!is_repeat || fail(c, E_CONFLICT, "This very message was sent a moment ago, and was not sent again."))
        && db_one(c, "SELECT count(*) FROM mailing_recipient", IN(team_id), OUT(&count))
        && (count || fail_field(c, "group", "That group has no active member."))
        && db_row(c,
                  "INSERT INTO mailing (author_id, team_id, subject, text, recipient_count, created_at)"
                  " VALUES (:me, nullif(:team_id, 0), :subject, :text, :count, :now) RETURNING id, recipient_count",
                  IN(team_id, subject, text, count), made)
        && audit(c, "mailing.sent", subject, text_format(c, "to %" PRId64, count))
        && task_add(c, &mailing_task, j_int(*made, "id"));
}

static bool send_mailing(struct ctx *c, struct request *r)
{
    const char *group, *subject, *text;
    int64_t team_id = 0;
    json_t *made;

    return input_line(r, "group", OPTIONAL, 100, &group)
        && (!*group || groups_named(c, group, &team_id) || invalid_if_not_found(c, "group"))
        && input_line(r, "subject", REQUIRED, MAX_SUBJECT_CHARACTERS, &subject)
        && input_lines(r, "text", REQUIRED, MAX_TEXT_CHARACTERS, &text) && tx_begin(c)
        && tx_end(c, add(c, team_id, subject, text, &made))
        && reply_created(r, made, "/mailings",
                         text_format(c, "It is on its way to %" PRId64 " %s.", j_int(made, "recipient_count"),
                                     j_int(made, "recipient_count") == 1 ? "person" : "people"));
}

static const struct route routes[] = {
    {GET, "/mailings", ADMIN, list_mailings, "mailings/index"},
    {POST, "/mailings", ADMIN, send_mailing, .form = "/mailings", .scope = &admin_scope},
    {0},
};

const struct feature mailings_feature = {.routes = routes, .tasks = TASKS(&mailing_task)};
