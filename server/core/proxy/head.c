#include "server/core/proxy/head.h"

#include <strings.h>
#include <sys/param.h>

#define TOKEN LOWER UPPER DIGITS "!#$%&'*+-.^_`|~"
#define VERSIONS "HTTP/1.0 HTTP/1.1"

enum { MAX_FIELDS = 200, MAX_NAME_BYTES = 200, MAX_SIZE_DIGITS = 15 };

static bool is_plain_line(const char *line)
{
    for (; *line; line++)
        if (((unsigned char)*line < ' ' && *line != '\t') || *line == '\177')
            return false;
    return true;
}

/* Gives the first line, and adds the others as fields. */
static bool read_lines(struct ctx *c, struct bytes text, struct head *head, char **first)
{
    char *line = text_from(c, text.data, text.size);
    int count = 0;

    *head = (struct head){0};
    *first = line;
    for (char *end; (end = strstr(line, "\r\n")) && count <= MAX_FIELDS; line = end + 2, count++) {
        *end = '\0';
        if (count && !*line)
            return true;

        char *value = line, *name = count ? strsep(&value, ":") : NULL;
        if (!value || !is_plain_line(value) || (name && !text_only(name, TOKEN, MAX_NAME_BYTES)))
            break;
        if (name)
            head_add(c, head, name, text_trim(c, value));
    }
    return fail(c, E_MALFORMED, "A header is not valid HTTP, or there are more than %d.", MAX_FIELDS);
}

static int head_count(const struct head *head, const char *name)
{
    int count = 0;

    for (const struct head_field *field = head->fields; field; field = field->next)
        count += strcasecmp(field->name, name) == 0;
    return count;
}

bool head_read_request(struct ctx *c, struct bytes text, struct head *head)
{
    char *line;

    if (!read_lines(c, text, head, &line))
        return false;
    head->method = strsep(&line, " ");
    head->target = strsep(&line, " ");
    head->version = line;
    return ((text_only(head->method, UPPER "-", 20) && text_starts(head->target, "/") && !strchr(head->target, '\t')
             && (text_equal(line, "HTTP/1.1") || text_equal(line, "HTTP/1.0")))
            || fail(c, E_MALFORMED, "The first line of the request is not HTTP/1."))
        && (head_count(head, "host") == 1 || fail(c, E_MALFORMED, "A request needs exactly one Host header."));
}

bool head_read_reply(struct ctx *c, struct bytes text, struct head *head)
{
    int64_t status;
    char *line;

    if (!read_lines(c, text, head, &line))
        return false;
    head->version = strsep(&line, " ");
    if (!*head->version || !text_has_word(VERSIONS, head->version)
        || !text_to_int(or_empty(strsep(&line, " ")), &status) || status < 100 || status > 599)
        return fail(c, E_MALFORMED, "The first line of the reply is not HTTP/1.");
    head->status = (int)status;
    head->reason = or_empty(line);
    return true;
}

struct bytes head_write(struct ctx *c, const struct head *head)
{
    struct buffer text = buffer_new(c);

    if (head->status)
        buffer_format(&text, "%s %d %s\r\n", head->version, head->status, head->reason);
    else
        buffer_format(&text, "%s %s %s\r\n", head->method, head->target, head->version);
    for (const struct head_field *field = head->fields; field; field = field->next)
        buffer_format(&text, "%s: %s\r\n", field->name, field->value);
    buffer_add(&text, "\r\n");
    return buffer_bytes(&text);
}

const char *head_value(const struct head *head, const char *name)
{
    for (const struct head_field *field = head->fields; field; field = field->next)
        if (strcasecmp(field->name, name) == 0)
            return field->value;
    return NULL;
}

void head_add(struct ctx *c, struct head *head, const char *name, const char *value)
{
    struct head_field **end = &head->fields;

    while (*end)
        end = &(*end)->next;
    *end = NEW(c, struct head_field, 1);
    **end = (struct head_field){name, value};
}

static bool is_among(const char *name, char **names)
{
    for (; *names; names++)
        if ((text_ends(*names, "-") ? strncasecmp(name, *names, strlen(*names)) : strcasecmp(name, *names)) == 0)
            return true;
    return false;
}

void head_remove(struct ctx *c, struct head *head, const char *names)
{
    char **list = text_split(c, names, ' ');

    for (struct head_field **field = &head->fields; *field;) {
        if (is_among((*field)->name, list))
            *field = (*field)->next;
        else
            field = &(*field)->next;
    }
}

bool body_begin(struct ctx *c, const struct head *request, struct body *body)
{
    const char *length = head_value(request, "content-length"), *coding = head_value(request, "transfer-encoding");
    int64_t size = 0;

    if (head_count(request, "content-length") + head_count(request, "transfer-encoding") > 1
        || (length && !(text_only(length, DIGITS, MAX_SIZE_DIGITS) && text_to_int(length, &size)))
        || (coding && (strcasecmp(coding, "chunked") != 0 || !text_equal(request->version, "HTTP/1.1"))))
        return fail(c, E_MALFORMED, "The request must have one Content-Length, or else be chunked.");
    *body = (struct body){coding ? CHUNK_SIZE : size ? BODY_COUNTED : BODY_OVER, (uint64_t)size};
    return true;
}

static bool follow_size(struct body *body, char byte)
{
    static const char digits[] = DIGITS "abcdefABCDEF";
    const char *digit = byte ? strchr(digits, byte) : NULL;

    if (!digit) {
        body->state = CHUNK_SIZE_LF;
        return byte == '\r' && body->digits;
    }
    body->left = body->left * 16 + (uint64_t)(digit - digits < 16 ? digit - digits : digit - digits - 6);
    return ++body->digits <= MAX_SIZE_DIGITS;
}

/* One byte of what stands between the chunks' data. */
static bool follow_framing(struct body *body, char byte)
{
    switch (body->state) {
    case CHUNK_SIZE:
        return follow_size(body, byte);
    case CHUNK_SIZE_LF:
        body->is_last_chunk = !body->left;
        body->state = body->left ? CHUNK_DATA : CHUNK_CR;
        return byte == '\n';
    case CHUNK_CR:
        body->state = CHUNK_LF;
        return byte == '\r';
    default:
        *body = (struct body){body->is_last_chunk ? BODY_OVER : CHUNK_SIZE};
        return byte == '\n';
    }
}

bool body_follow(struct body *body, const char *data, size_t *size)
{
    size_t taken = body->state == BODY_ENDLESS ? *size : 0;

    while (taken < *size && body->state != BODY_OVER) {
        if (body->state == BODY_COUNTED || body->state == CHUNK_DATA) {
            size_t part = MIN(*size - taken, body->left);

            taken += part;
            body->left -= part;
            if (!body->left)
                body->state = body->state == CHUNK_DATA ? CHUNK_CR : BODY_OVER;
        } else if (!follow_framing(body, data[taken++])) {
            return false;
        }
    }
    *size = taken;
    return true;
}
