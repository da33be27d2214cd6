/* What a feature needs to serve pages and the API: route tables, input and replies.
 *
 * One handler serves both. It builds a JSON value, which /api/v1/PATH returns and /PATH renders through a template. */
#pragma once

#include "base/table.h"

enum method { GET = 1, POST, DELETE, PATCH, OPTIONS };

/* Who may reach a handler. What they may do with a given object is the feature's rule. */
enum permission {
    PUBLIC = 1,
    APPLICANT, /* anyone who is signed in, approved or not */
    SIGNED_IN, /* an active person */
    ADMIN,
};

/* What an API token needs. A feature brings its own. GET needs read_scope, and any ADMIN route admin_scope too. */
struct scope {
    const char *name, *meaning;
    bool is_admins_right; /* admin_scope includes it */
};
extern const struct scope read_scope, admin_scope;

/* The threads that run a handler. */
enum pool {
    QUICK,     /* touches only the database */
    WAITS,     /* calls Slurm or the agent */
    HASHES,    /* hashes a password */
    OUTSIDE,   /* calls the sign-in provider or GitHub */
    LONG,      /* may wait without end, on a file system or a client: see transfer.h */
    SEARCHES,  /* yields the processor to the others; see `searches_by` */
    REFRESHES, /* yields it too; has the refreshes of QUICK pages, which nobody is waiting for */
    POOL_COUNT,
};

/* The parts of the sidebar. What only admins may open is under Admin, and the last is under the person's name. */
enum menu_group { MENU_WORK, MENU_RESOURCES, MENU_TEAM, MENU_ADMIN, MENU_PERSONAL, MENU_GROUP_COUNT };

struct exchange;
struct field;
struct request;
struct visitor;
typedef bool route_handler(struct ctx *c, struct request *r);

struct route {
    enum method method;
    const char *pattern; /* "/jobs/:id". The first that matches wins. */
    enum permission permission;
    route_handler *handler;
    const char *page; /* the template for reply_value; a GET without one is in the API only */

    const char *form; /* the pattern of the page that is shown again, with the error and the input, on failure */
    const struct scope *scope; /* every route in the API but a GET must name one */
    enum pool pool;
    const char
        *searches_by; /* fields of the query, with spaces between, any of which moves it from QUICK to SEARCHES */
    bool is_page_only;
    bool needs_recent_sign_in; /* in a browser: or else the form's current_password; needs the HASHES pool */
    bool is_webhook;           /* a PUBLIC POST from a program: no cookie is read, and the handler checks who sent it */
    bool writes;               /* a GET that may write */
    bool changes_nothing;      /* a POST that only shows something, so a repeat of it is run again */
    bool is_download;          /* a GET that has no template, and is not for the API alone */
    bool is_protocol; /* for programs and pages' scripts alike: its body is for body_read, and errors are in JSON */

    const char *menu; /* its label in the sidebar */
    enum menu_group menu_group;
    bool is_menu_first;
    const char *menu_also; /* another path whose pages belong under that label */
    bool (*badge)(struct ctx *c,
                  int64_t *count); /* a number beside that label; on an ADMIN route, the same for every admin */
    bool (*banner)(struct ctx *c, const char **text); /* on every other page, the same for all who may open this one */
};

struct request {
    struct ctx *c;
    json_t *view; /* an object for what only the page needs; templates see it as `view` */
    bool is_api;

    /* The rest is private to http. */
    struct exchange *x;
    struct field *fields;
    struct visitor *visitor;
    json_t *value;
    const struct table *items;
    const char *location, *notice;
    const char *sending; /* once.c's name for it */
    int status, failure_status;
    struct {
        const char *credential;
        int64_t done_ms;
        bool (*also)(struct ctx *c, void *state);
        void *state;
    } recheck;
};

/* A value from the path. One that is not a number is E_NOT_FOUND. */
const char *path_text(struct request *r, const char *name);
MUST_USE bool path_int(struct request *r, const char *name, int64_t *value);

/* Input comes alike from the query, a form or a JSON body. An error names its field. Text is trimmed, is UTF-8 and
 * has no control characters; an optional field that is absent is "". A form that is shown again keeps what was
 * typed, except passwords, files and private keys. */
enum presence { OPTIONAL, REQUIRED };
MUST_USE bool input_line(struct request *r, const char *name, enum presence presence, size_t max_characters,
                         const char **value);
MUST_USE bool input_lines(struct request *r, const char *name, enum presence presence, size_t max_characters,
                          const char **value);
/* Required UTF-8, exactly as it came: a password, a script. */
MUST_USE bool input_verbatim(struct request *r, const char *name, size_t max_bytes, const char **value);
/* Optional: `*value` stays as it is when the field is absent. */
MUST_USE bool input_int(struct request *r, const char *name, int64_t *value);
/* An optional date or RFC 3339 time that has not passed; 0 when absent. */
MUST_USE bool input_future(struct request *r, const char *name, int64_t *time);
/* The same, but required. It also takes a browser's 2030-12-31T09:00, as UTC; with `is_start`, a date is that day's
 * first second, and a time that has just passed is now. */
MUST_USE bool input_moment(struct request *r, const char *name, bool is_start, int64_t *time);
/* One end of a period, which stays as it is when absent. A date stands for that whole day in UTC. */
MUST_USE bool input_bound(struct request *r, const char *name, bool is_end, int64_t *time);
/* A required size of more than 0, as base/size.h reads it. */
MUST_USE bool input_size(struct request *r, const char *name, int64_t *bytes);
/* A repeated field or an array of strings. */
MUST_USE bool input_list(struct request *r, const char *name, json_t **values);
/* Whether the field was sent, even empty. */
bool input_has(struct request *r, const char *name);
/* A ticked box, or JSON's true. */
bool input_flag(struct request *r, const char *name);
/* Unchecked bytes, possibly none. A body of type application/octet-stream is the field "file". */
struct bytes input_bytes(struct request *r, const char *name);
/* What the sender calls the file in this field of a form; "" if there is none. */
const char *input_filename(struct request *r, const char *name);
/* A field that no handler reads is reported to the sender as ignored. This says that one is known without reading it.
 */
void input_accept(struct request *r, const char *name);
/* The body as it came, for checking a signature. */
struct bytes input_body(struct request *r);
/* NULL if absent. */
const char *input_header(struct request *r, const char *name);

/* As it was asked for, without the query. */
const char *request_path(const struct request *r);
/* True in a browser, and for a token with this scope. */
bool request_has_scope(const struct request *r, const struct scope *scope);
/* Names the session or token that the request came with, and gives no access: the start of its row's `hash`. */
enum { CREDENTIAL_NAME_BYTES = 16 };
const char *request_credential_name(struct request *r);

/* Each of these is true. A browser is sent on to `location` and shown the notice there. */
bool reply_value(struct request *r, json_t *value);
bool reply_done(struct request *r, const char *location, const char *notice);
bool reply_created(struct request *r, json_t *value, const char *location, const char *notice);

/* For a protocol that has errors of its own shape. */
bool reply_value_as(struct request *r, int status, json_t *value);
/* Offers a link beside the error that the handler is about to fail with. False. */
bool reply_suggest(struct request *r, const char *href, const char *label);
/* Gives that error a status that its code does not have. False. */
bool reply_fail_as(struct request *r, int status);
void reply_header(struct request *r, const char *name, const char *value);
bool reply_empty(struct request *r, int status);
/* What a page may have beyond this site's own files. */
enum allowance { INLINE_STYLES = 1, DATA_IMAGES };
void reply_allow(struct request *r, enum allowance allowance);
/* Has a browser save the reply under this name. */
void reply_as_attachment(struct request *r, const char *filename);
/* Shows an object's members in the form's fields of the same names, unless the form has been sent. */
void form_fill(struct request *r, json_t *values);
/* The handler of a page that needs no data. */
route_handler show_page;

/* Sends bytes that are not a page, to be saved under `filename`, or with NULL as they are. */
bool reply_bytes(struct request *r, const char *content_type, const char *filename, struct bytes body);

/* The same for a body too large to hold. `next` gives the part at an offset, and at the end an empty one. It is called
 * as the same actor, in the route's pool, each time that the client has taken the last part. */
typedef bool stream_reader(struct ctx *c, const json_t *state, int64_t offset, struct bytes *part);
MUST_USE bool reply_stream(struct request *r, const char *content_type, const char *filename, stream_reader *next,
                           json_t *state);

/* A list, newest first. Read the cursor, select `... AS cursor ... WHERE cursor < ?` LIST_ORDER, and reply. */
#define LIST_ORDER " ORDER BY cursor DESC LIMIT 51"
MUST_USE bool input_cursor(struct request *r, int64_t *before);
bool reply_list(struct request *r, struct table rows);
/* The address of this list, with the same filters, from a cursor on. */
const char *list_link(struct request *r, const char *cursor);
/* The list at `path`, with the filters that its form carried in its query. */
const char *list_address(struct request *r, const char *path);
/* For a list that is always short. */
bool reply_whole_list(struct request *r, struct table rows);
/* The same, as the `items` of this object. */
bool reply_rows(struct request *r, struct table rows, json_t *value);
