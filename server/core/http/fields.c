#include "server/core/http/fields.h"

#include "base/crypto.h"

enum { MAX_FIELDS = 200 };

struct collector {
    struct ctx *c;
    struct field **tail;
    int count;
};

static bool add(struct collector *into, struct field field)
{
    if (++into->count > MAX_FIELDS)
        return fail(into->c, E_TOO_LARGE, "A request may have at most %d fields.", MAX_FIELDS);
    if (!text_is_utf8(field.name, strlen(field.name)))
        return fail(into->c, E_MALFORMED, "The name of a field is not UTF-8.");
    field.is_secret = field.is_secret || strstr(field.name, "password") || secret_is_private_key(field.value.data);
    *into->tail = NEW(into->c, struct field, 1);
    **into->tail = field;
    into->tail = &(*into->tail)->next;
    return true;
}

static bool read_urlencoded(struct collector *into, struct bytes text)
{
    for (const char *at = text.data, *end = at + text.size, *stop; at < end; at = stop + 1) {
        stop = memchr(at, '&', (size_t)(end - at));
        stop = stop ? stop : end;
        const char *equals = memchr(at, '=', (size_t)(stop - at)), *value = equals ? equals + 1 : stop;

        if (stop > at
            && !add(into, (struct field){url_decode(into->c, at, (size_t)((equals ? equals : stop) - at)).data,
                                         url_decode(into->c, value, (size_t)(stop - value))}))
            return false;
    }
    return true;
}

static bool read_part(struct collector *into, const char *part, const char *end)
{
    const char *blank = memmem(part, (size_t)(end - part), "\r\n\r\n", 4);
    const char *head = blank ? text_from(into->c, part, (size_t)(blank - part)) : "";
    const char *name = strstr(head, " name=\"");

    if (!blank || !name)
        return fail(into->c, E_MALFORMED, "A part of the form has no name.");
    name += strlen(" name=\"");
    size_t size = (size_t)(end - blank - 4);
    const char *filename = strstr(head, " filename=\"");
    filename = filename ? strchr(filename, '"') + 1 : "";
    return add(into, (struct field){text_from(into->c, name, strcspn(name, "\"")),
                                    {text_from(into->c, blank + 4, size), size},
                                    .is_secret = strstr(head, " filename=") != NULL,
                                    .filename = text_from(into->c, filename, strcspn(filename, "\""))});
}

static bool read_multipart(struct collector *into, const char *content_type, struct bytes body)
{
    const char *boundary = strstr(content_type, "boundary="), *end = body.data + body.size;

    if (!boundary)
        return fail(into->c, E_MALFORMED, "The form names no boundary.");
    boundary += strlen("boundary=");
    boundary += *boundary == '"';

    const char *mark = text_format(into->c, "\r\n--%.*s", (int)strcspn(boundary, "\";"), boundary);
    const char *at = memmem(body.data, body.size, mark + 2, strlen(mark) - 2);
    for (at = at ? at + strlen(mark) - 2 : end; end - at >= 2;) {
        if (at[0] == '-' && at[1] == '-')
            return true;
        const char *stop = memmem(at, (size_t)(end - at), mark, strlen(mark));
        if (!stop || !read_part(into, at, stop))
            break;
        at = stop + strlen(mark);
    }
    return fail(into->c, E_MALFORMED, "The form was cut short.");
}

static bool read_json(struct collector *into, struct bytes body)
{
    json_t *object, *value;
    const char *name;

    if (text_starts(body.data, "\uFEFF"))
        body = (struct bytes){body.data + 3, body.size - 3};
    if (!j_parse(into->c, body, &object))
        return false;
    if (!json_is_object(object))
        return fail(into->c, E_MALFORMED, "The body must be a JSON object.");
    json_object_foreach (object, name, value) {
        bool is_nested = json_is_array(value) || json_is_object(value);
        const char *text = is_nested ? "" : json_is_string(value) ? json_string_value(value) : j_dump(into->c, value);

        if (!json_is_null(value) && !add(into, (struct field){name, bytes_of(text), is_nested ? value : NULL}))
            return false;
    }
    return true;
}

static bool read_body(struct collector *into, const char *content_type, struct bytes body, bool is_api)
{
    const char *type = text_lower(into->c, content_type);

    if (!body.size)
        return true;
    if (text_starts(type, "application/octet-stream"))
        return add(into, (struct field){"file", body, .is_secret = true});
    if (text_starts(type, "multipart/form-data"))
        return read_multipart(into, content_type, body);
    if (is_api) /* whatever its type says, since curl -d calls everything a form */
        return read_json(into, body);
    if (text_starts(type, "application/x-www-form-urlencoded"))
        return read_urlencoded(into, body);
    return fail(into->c, E_MALFORMED, "The body must be a form.");
}

bool fields_read(struct ctx *c, const char *query, const char *content_type, struct bytes body, bool is_api,
                 struct field **fields)
{
    struct collector into = {c, fields, 0};

    *fields = NULL;
    return read_body(&into, or_empty(content_type), body, is_api) && read_urlencoded(&into, bytes_of(query));
}

json_t *fields_to_show(struct ctx *c, const struct field *fields)
{
    json_t *shown = j_object(c);

    for (; fields; fields = fields->next)
        if (!fields->is_secret && !json_object_get(shown, fields->name))
            j_set(shown, fields->name, text_mend(c, fields->value.data, fields->value.size));
    return shown;
}

json_t *fields_ignored(struct ctx *c, const struct field *fields)
{
    json_t *warnings = j_array(c);

    for (; fields; fields = fields->next) {
        const char *warning =
            text_format(c, "\"%.60s\" was ignored: there is no such field or filter here.", fields->name);
        if (!fields->is_read && (fields->value.size || fields->json) && !j_includes(warnings, warning))
            j_push(warnings, warning);
    }
    return warnings;
}
