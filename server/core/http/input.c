/* The part of route.h that hands input to a handler. */
#include "server/core/http/route.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/size.h"
#include "server/core/http/exchange.h"
#include "server/core/http/fields.h"

#include <ctype.h>

const char *path_text(struct request *r, const char *name)
{
    return or_empty(j_text(r->x->path_values, name));
}

bool path_int(struct request *r, const char *name, int64_t *value)
{
    return text_to_int(path_text(r, name), value) || fail(r->c, E_NOT_FOUND, "There is nothing here.");
}

const char *request_path(const struct request *r)
{
    return r->x->path;
}

const char *input_header(struct request *r, const char *name)
{
    return exchange_header(r->x, name);
}

static struct field *find_from(struct field *field, const char *name)
{
    while (field && !text_equal(field->name, name))
        field = field->next;
    if (field)
        field->is_read = true;
    return field;
}

void input_accept(struct request *r, const char *name)
{
    find_from(r->fields, name);
}

bool input_has(struct request *r, const char *name)
{
    return find_from(r->fields, name);
}

struct bytes input_bytes(struct request *r, const char *name)
{
    const struct field *field = find_from(r->fields, name);

    return field ? field->value : bytes_of("");
}

/* Browsers escape these three characters, and not the percent sign itself. */
const char *input_filename(struct request *r, const char *name)
{
    const struct field *field = find_from(r->fields, name);
    struct buffer filename = buffer_new(r->c);

    for (const char *at = or_empty(field ? field->filename : NULL); *at;) {
        size_t size = text_starts(at, "%22") || text_starts(at, "%0A") || text_starts(at, "%0D") ? 3 : 1;
        buffer_add_bytes(&filename, size == 1 ? at : url_decode(r->c, at, size).data, 1);
        at += size;
    }
    return filename.data;
}

bool input_flag(struct request *r, const char *name)
{
    return text_has_word("true on yes 1", input_bytes(r, name).data);
}

/* What pages call a field. Without a row here, "full_name" reads "Full name". */
static const char *label_of(struct request *r, const char *name)
{
    static const struct {
        const char *name, *label;
    } labels[] = {
        {"until", "The last day"},
        {"expires_at", "The last day"},
        {"q", "The search"},
        {"repo", "The repository"},
        {"gpu_type", "The GPU type"},
        {"min_run_minutes", "The shortest run"},
        {"idle_days", "The number of days"},
        {"new_group", "The new group's name"},
        {"shared_with", "The group to share with"},
        {"from", "The first day"},
        {"to", "The last day"},
        {"ids", "The selection"},
        {"current_password", "Your password"},
    };
    char *label = text_copy(r->c, name);

    for (size_t i = 0; i < COUNT(labels); i++)
        if (text_equal(labels[i].name, name))
            return labels[i].label;
    for (char *at = label; (at = strchr(at, '_'));)
        *at = ' ';
    label[0] = (char)toupper((unsigned char)label[0]);
    return label;
}

static bool complain(struct request *r, const char *name, const char *complaint)
{
    return fail_field(r->c, name, "%s %s.", label_of(r, name), complaint);
}

static bool read_utf8(struct request *r, const char *name, const char **value)
{
    const struct field *field = find_from(r->fields, name);

    *value = field ? field->value.data : "";
    if (field && field->json)
        return complain(r, name, "must be a single value");
    return !field || text_is_utf8(field->value.data, field->value.size)
        || complain(r, name, "must be UTF-8 text without NUL bytes");
}

bool input_verbatim(struct request *r, const char *name, size_t max_bytes, const char **value)
{
    return read_utf8(r, name, value) && (**value || complain(r, name, "is required"))
        && (strlen(*value) <= max_bytes
            || complain(r, name, text_format(r->c, "may be at most %zu bytes long", max_bytes)));
}

bool input_lines(struct request *r, const char *name, enum presence presence, size_t max_characters, const char **value)
{
    if (!read_utf8(r, name, value))
        return false;
    *value = text_trim(r->c, text_unix_lines(r->c, *value));
    if (secret_is_private_key(*value))
        return complain(r, name, "holds a private key, which nobody should be given; it was not saved");
    if (!**value && presence == REQUIRED)
        return complain(r, name, "is required");
    if (text_characters(*value) > max_characters)
        return complain(r, name, text_format(r->c, "may be at most %zu characters long", max_characters));
    return !text_has_control(*value, "\t\n") || complain(r, name, "holds a control character");
}

bool input_line(struct request *r, const char *name, enum presence presence, size_t max_characters, const char **value)
{
    return input_lines(r, name, presence, max_characters, value)
        && (!strchr(*value, '\n') || complain(r, name, "must be one line"));
}

bool input_int(struct request *r, const char *name, int64_t *value)
{
    const char *text;

    return input_line(r, name, OPTIONAL, 40, &text)
        && (!*text || text_to_int(text, value) || complain(r, name, "must be a whole number, 0 or more"));
}

bool input_future(struct request *r, const char *name, int64_t *time)
{
    const char *text;

    *time = 0;
    return input_line(r, name, OPTIONAL, 40, &text)
        && (!*text
            || ((clock_parse(text, time) || complain(r, name, "must be a date such as 2030-12-31, or an RFC 3339 time"))
                && (*time > clock_now() || complain(r, name, "is in the past"))));
}

bool input_moment(struct request *r, const char *name, bool is_start, int64_t *time)
{
    const char *text;

    if (!input_line(r, name, REQUIRED, 40, &text))
        return false;
    bool is_date = strlen(text) == strlen("2030-12-31");
    if (!clock_parse(strlen(text) == strlen("2030-12-31T09:00") ? CONCAT(r->c, text, ":00Z") : text, time))
        return complain(r, name, "must be a date such as 2030-12-31, or an RFC 3339 time");
    bool has_passed = *time <= clock_now() - (is_start && !is_date ? HOUR : 0);
    *time = is_start && is_date ? *time / DAY * DAY : *time;
    *time = *time > clock_now() ? *time : clock_now();
    return !has_passed || complain(r, name, "is in the past");
}

bool input_bound(struct request *r, const char *name, bool is_end, int64_t *time)
{
    const char *text;

    if (!input_line(r, name, OPTIONAL, 40, &text))
        return false;
    if (!*text)
        return true;
    if (!clock_parse(text, time) || *time < 0)
        return fail_field(r->c, name, "%s must be a date such as 2030-12-31, or an RFC 3339 time, from 1970 on.",
                          is_end ? "To" : "From");
    if (text_only(text, DIGITS "-", strlen("2030-12-31")))
        *time = (*time / DAY + is_end) * DAY;
    return true;
}

bool input_size(struct request *r, const char *name, int64_t *bytes)
{
    const char *text;

    return input_line(r, name, REQUIRED, 60, &text) && (size_parse(r->c, text, bytes) || blame_field(r->c, name))
        && (*bytes > 0 || complain(r, name, "must be more than nothing"));
}

struct bytes input_body(struct request *r)
{
    return r->x->body;
}

bool input_list(struct request *r, const char *name, json_t **values)
{
    json_t *item;
    size_t i;

    *values = j_array(r->c);
    for (struct field *field = r->fields; (field = find_from(field, name)); field = field->next) {
        if (!field->json)
            j_push(*values, text_mend(r->c, field->value.data, field->value.size));
        else if (json_array_extend(*values, field->json) != 0)
            return complain(r, name, "must be a list");
    }
    json_array_foreach (*values, i, item) {
        if (json_is_integer(item)) /* an id */
            json_array_set_new(*values, i, j_new_text(j_dump(r->c, item)));
        else if (!json_is_string(item))
            return complain(r, name, "must be a list of strings");
    }
    return true;
}

bool input_cursor(struct request *r, int64_t *before)
{
    *before = INT64_MAX;
    return input_int(r, "cursor", before);
}

void form_fill(struct request *r, json_t *values)
{
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        if (r->x->route->method == GET && json_is_string(value) && !find_from(r->fields, name)) {
            struct field *field = NEW(r->c, struct field, 1);
            *field = (struct field){name, bytes_of(json_string_value(value)), .is_read = true, .next = r->fields};
            r->fields = field;
        }
    }
}
