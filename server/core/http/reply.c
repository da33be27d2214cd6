#include "server/core/http/reply.h"

#include "base/json_write.h"
#include "base/log.h"
#include "server/core/http/assets.h"
#include "server/core/http/exchange.h"
#include "server/core/http/fields.h"
#include "server/core/http/frame.h"
#include "server/core/http/refresh.h"
#include "server/core/http/router.h"
#include "server/core/http/site.h"
#include "server/core/http/template.h"
#include "server/core/http/visitor.h"

#include <pthread.h>

enum { PAGE_ROWS = 50, USUAL_PAGE_BYTES = 48 * 1024, NOTICE_SECONDS = 60, MAX_STREAMS = 12, MAX_STREAMS_EACH = 3 };

static const struct {
    int status;
    const char *title;
} outcomes[] = {
    [E_MALFORMED] = {400, "That request makes no sense"},
    [E_UNAUTHENTICATED] = {401, "Sign in first"},
    [E_FORBIDDEN] = {403, "Not allowed"},
    [E_NOT_FOUND] = {404, "Not found"},
    [E_CONFLICT] = {409, "That cannot be done now"},
    [E_TOO_LARGE] = {413, "Too large"},
    [E_INVALID] = {422, "That is not right"},
    [E_THROTTLED] = {429, "Too many tries"},
    [E_UNAVAILABLE] = {503, "Not available just now"},
    [E_UNCERTAIN] = {503, "No answer"},
    [E_INTERNAL] = {500, "Something went wrong"},
};

bool reply_value(struct request *r, json_t *value)
{
    r->value = value;
    return true;
}

bool show_page(struct ctx *c, struct request *r)
{
    return reply_value(r, j_object(c));
}

bool reply_done(struct request *r, const char *location, const char *notice)
{
    r->location = location;
    r->notice = notice;
    return true;
}

bool reply_created(struct request *r, json_t *value, const char *location, const char *notice)
{
    r->status = 201;
    return reply_value(r, value) && reply_done(r, location, notice);
}

bool reply_value_as(struct request *r, int status, json_t *value)
{
    r->status = status;
    return reply_value(r, value);
}

bool reply_suggest(struct request *r, const char *href, const char *label)
{
    j_set(r->view, "suggestion", OBJECT(r->c, {"href", J(href)}, {"label", J(label)}));
    return false;
}

bool reply_fail_as(struct request *r, int status)
{
    r->failure_status = status;
    return false;
}

void reply_header(struct request *r, const char *name, const char *value)
{
    exchange_add_header(r->x, name, value);
}

bool reply_empty(struct request *r, int status)
{
    exchange_reply(r->x, status, NULL, bytes_of(""));
    return true;
}

void reply_allow(struct request *r, enum allowance allowance)
{
    r->x->allowance = allowance;
}

void reply_as_attachment(struct request *r, const char *filename)
{
    reply_header(r, "content-disposition", CONCAT(r->c, "attachment; filename*=UTF-8''", url_encode(r->c, filename)));
}

bool reply_bytes(struct request *r, const char *content_type, const char *filename, struct bytes body)
{
    if (filename)
        reply_as_attachment(r, filename);
    exchange_reply(r->x, 200, content_type, body);
    return true;
}

/* Each stream holds a part in memory until its client takes it. */
static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream_slot {
    bool is_taken;
    int64_t person_id;
} streams[MAX_STREAMS];

static void free_slot(void *slot)
{
    pthread_mutex_lock(&streams_lock);
    *(struct stream_slot *)slot = (struct stream_slot){0};
    pthread_mutex_unlock(&streams_lock);
}

static bool take_slot(struct request *r)
{
    struct stream_slot *found = NULL;
    int own = 0;

    pthread_mutex_lock(&streams_lock);
    for (struct stream_slot *slot = streams; slot < streams + MAX_STREAMS; slot++) {
        own += slot->is_taken && slot->person_id == r->c->actor.id;
        found = slot->is_taken ? found : slot;
    }
    if (found && own < MAX_STREAMS_EACH) {
        *found = (struct stream_slot){true, r->c->actor.id};
        arena_defer(&r->x->memory.arena, free_slot, found);
    }
    pthread_mutex_unlock(&streams_lock);
    return (found && own < MAX_STREAMS_EACH)
        || fail(r->c, E_THROTTLED, "Too many downloads are under way. Try again when one has ended.");
}

bool reply_stream(struct request *r, const char *content_type, const char *filename, stream_reader *next, json_t *state)
{
    struct exchange *x = r->x;
    struct bytes part;

    if (!take_slot(r) || !next(r->c, state, 0, &part))
        return false;
    x->stream.next = part.size ? next : NULL;
    x->stream.state = j_own(&x->memory, json_deep_copy(state));
    x->stream.actor = r->c->actor;
    x->stream.actor.name = text_copy(&x->memory, or_empty(r->c->actor.name));
    x->stream.offset = (int64_t)part.size;
    return reply_bytes(r, content_type, filename, part);
}

const char *list_link(struct request *r, const char *cursor)
{
    struct buffer link = buffer_new(r->c);

    buffer_format(&link, "?cursor=%s", cursor);
    for (const struct field *field = r->fields; field; field = field->next)
        if (!text_equal(field->name, "cursor") && !field->is_secret)
            buffer_format(&link, "&%s=%s", url_encode(r->c, field->name), url_encode(r->c, field->value.data));
    return link.data;
}

const char *list_address(struct request *r, const char *path)
{
    return *r->x->query ? CONCAT(r->c, path, "?", r->x->query) : path;
}

bool reply_rows(struct request *r, struct table rows, json_t *value)
{
    r->items = memcpy(NEW(r->c, struct table, 1), &rows, sizeof rows);
    return reply_value(r, value);
}

bool reply_whole_list(struct request *r, struct table rows)
{
    return reply_rows(r, rows, OBJECT(r->c, {"next", json_null()}));
}

bool reply_list(struct request *r, struct table rows)
{
    const char *next = NULL;

    if (rows.row_count > PAGE_ROWS) {
        next = cell_written(r->c, *table_cell(&rows, PAGE_ROWS - 1, "cursor"));
        j_set(r->view, "next_page", list_link(r, next));
        rows.row_count = PAGE_ROWS;
    }
    return reply_rows(r, rows, OBJECT(r->c, {"next", J(next)}));
}

void reply_set_notice(struct request *r, const char *notice)
{
    exchange_set_cookie(r->x, "notice", url_encode(r->c, notice), NOTICE_SECONDS);
}

static void redirect(struct request *r, const char *location, const char *notice)
{
    if (notice)
        reply_set_notice(r, notice);
    exchange_add_header(r->x, "location", url_from_iri(r->c, location));
    exchange_reply(r->x, 303, NULL, bytes_of(""));
}

static const char *take_notice(struct request *r)
{
    const char *cookie = exchange_cookie(r->x, "notice");

    if (!cookie || exchange_header(r->x, "x-refresh"))
        return NULL;
    exchange_set_cookie(r->x, "notice", "", 0);
    return url_decode(r->c, cookie, strlen(cookie)).data;
}

/* What every template can see, besides its handler's value. */
static json_t *surroundings(struct request *r, bool has_forms)
{
    struct ctx *c = r->c;
    json_t *all =
        OBJECT(c,
               {"site", J(OBJECT(c, {"name", J(site.name)}, {"url", J(site.url)}, {"assets", J(assets_version())},
                                 {"logo", J(assets_logo())}, {"is_trial", J((bool)site.trial_pages)},
                                 {"is_partial", J(site.is_partial)}))},
               {"view", J(r->view)}, {"form", J(fields_to_show(c, r->fields))}, {"query", J(r->x->query)},
               {"notice", J(take_notice(r))});

    /* A refused request may have a cookie that was not sent or not read, which a new one would replace. */
    if (r->visitor->cookie || has_forms)
        j_set(all, "csrf", visitor_csrf_token(r));
    if (c->actor.id)
        j_set(all, "me",
              OBJECT(c, {"username", J(c->actor.name)}, {"full_name", J(r->visitor->full_name)},
                     {"is_admin", J(c->actor.is_admin)}, {"is_active", J(r->visitor->is_active)},
                     {"is_recent", J(visitor_is_recent(r))},
                     {"proofs", J(visitor_is_recent(r) ? NULL : authenticator->proofs(r))},
                     {"banners", J(frame_banners(r))}, {"menu", J(frame_menu(r))}));
    return all;
}

/* The exchange gets a copy, so that a reply which waits for its client holds no more than its own size. */
static struct buffer begin_body(struct request *r)
{
    struct buffer body = buffer_new(r->c);

    buffer_reserve(&body, USUAL_PAGE_BYTES);
    return body;
}

static void send_page(struct request *r, int status, const char *template, json_t *outer)
{
    struct buffer page = begin_body(r);

    template_render(template, (struct template_input){r->items, r->value, outer}, &page);
    if (status == 200 && refresh_tag(r->x, buffer_bytes(&page)))
        exchange_reply(r->x, 304, NULL, bytes_of(""));
    else
        exchange_reply(r->x, status, "text/html; charset=utf-8", buffer_bytes(&page));
}

/* A list's rows come first, as `items`. */
static void send_json(struct request *r, int status, const struct table *items, json_t *value)
{
    struct buffer body = begin_body(r);

    if (items)
        json_write_list(&body, items, value);
    else
        json_write(&body, value);
    buffer_add_char(&body, '\n');
    exchange_reply(r->x, status, "application/json", buffer_bytes(&body));
}

static json_t *with_warnings(struct request *r, json_t *value)
{
    json_t *ignored = fields_ignored(r->c, r->fields), *all = j_array(r->c);

    if (!json_array_size(ignored) || r->x->route->is_webhook)
        return value;
    json_array_extend(all, j_get(value, "warnings"));
    json_array_extend(all, ignored);
    value = j_own(r->c, json_copy(value));
    j_set(value, "warnings", all);
    return value;
}

static void warn_in_header(struct request *r)
{
    json_t *warning;
    size_t i;

    json_array_foreach (fields_ignored(r->c, r->fields), i, warning)
        exchange_add_header(r->x, "gatehouse-warning", json_string_value(warning));
}

void reply_send(struct request *r, const struct route *route)
{
    if (r->x->status) { /* by reply_bytes */
        if (r->x->is_api)
            warn_in_header(r);
    } else if (r->is_api || (!r->location && !route->page)) {
        send_json(r, r->status ? r->status : 200, r->items,
                  with_warnings(r, r->value ? r->value : OBJECT(r->c, {"message", J(r->notice)})));
    } else if (r->location) {
        redirect(r, r->location, r->notice);
    } else {
        json_t *outer = surroundings(r, true);
        /* Other pages take any field, to fill their forms with. */
        if (route->method == GET && (r->items || j_get(r->value, "items")))
            j_set(outer, "ignored", fields_ignored(r->c, r->fields));
        send_page(r, 200, route->page, outer);
    }
}

static void ask_to_sign_in(struct request *r)
{
    const struct exchange *x = r->x;
    const char *here = text_format(r->c, "%s%s%s", x->path, *x->query ? "?" : "", x->query);

    redirect(r, text_format(r->c, "/sign-in?next=%s", url_encode(r->c, here)), NULL);
}

/* When a form cannot be shown again, what took long to type can still be copied. */
static json_t *unsent_texts(struct request *r)
{
    json_t *texts = j_array(r->c);

    for (const struct field *field = r->fields; field && r->x->body.size && visitor_is_on_this_site(r);
         field = field->next)
        if (!field->is_secret && strpbrk(field->value.data, " \n"))
            j_push(texts, field->value.data);
    return texts;
}

/* Where a form that is shown again has its page: the browser's own address is that of the POST. */
static const char *form_address(struct request *r, const struct route *form)
{
    struct buffer address = buffer_new(r->c);

    for (char **part = text_split(r->c, form->pattern + 1, '/'); *part; part++)
        buffer_format(&address, "/%s", **part == ':' ? url_encode(r->c, path_text(r, *part + 1)) : *part);
    return text_starts(r->x->query, "_method=") ? address.data : list_address(r, address.data);
}

void reply_send_error(struct request *r, struct error error, const struct route *form)
{
    struct ctx *c = r->c;

    if (error.code == E_INTERNAL || error.code == E_NONE) {
        log_error("%s %s: %s", r->x->method, exchange_logged_path(c, r->x), or_empty(error.message));
        error = (struct error){E_INTERNAL, NULL, "The portal has a fault. Its log holds the details for an admin."};
    }
    int status = r->failure_status ? r->failure_status : outcomes[error.code].status;
    json_t *described =
        OBJECT(c, {"code", J(error_name(error.code))}, {"message", J(error.message)}, {"field", J(error.field)});
    if (r->is_api) {
        if (error.code == E_UNAUTHENTICATED)
            exchange_add_header(r->x, "www-authenticate", "Bearer");
        send_json(r, status, NULL, OBJECT(c, {"error", J(described)}));
    } else if (error.code == E_UNAUTHENTICATED && r->x->route->method == GET) {
        ask_to_sign_in(r);
    } else {
        json_t *outer = surroundings(r, form), *errors = j_object(c);

        if (error.field)
            j_set(errors, error.field, error.message);
        j_set(outer, "errors", errors);
        if (form)
            j_set(outer, "address", form_address(r, form));
        j_set(outer, "unsent", form ? NULL : unsent_texts(r));
        j_set(outer, form ? "error" : "failure", described);
        j_set(described, "title", outcomes[error.code].title);
        send_page(r, status, form ? form->page : "error", outer);
    }
}
