#include "notify/mime.h"

#include "base/clock.h"
#include "base/crypto.h"

#include <sys/param.h>

enum { MAX_PLAIN_LINE = 900, ENCODED_WORD_BYTES = 39, BASE64_LINE_BYTES = 57 };

static bool is_plain_line(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            return false;
    return strlen(text) <= MAX_PLAIN_LINE;
}

static void add_encoded_words(struct buffer *out, const char *text)
{
    char *line = text_copy(out->c, text);

    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    for (size_t done = 0, size = strlen(line), part; done < size; done += part) {
        part = MIN(size - done, ENCODED_WORD_BYTES);
        if (done + part < size)
            part -= text_partial_tail(line + done, part);
        buffer_format(out, "%s=?UTF-8?B?%s?=", done ? "\r\n " : "",
                      base64_encode(out->c, (struct bytes){line + done, part}, BASE64));
    }
}

static void add_part(struct buffer *out, const char *type, const char *body)
{
    struct ctx *c = out->c;
    struct buffer lines = buffer_new(c);
    bool is_plain = true;

    for (char **line = text_split(c, text_trim(c, text_unix_lines(c, body)), '\n'); *line; line++) {
        is_plain = is_plain && is_plain_line(*line);
        buffer_format(&lines, "%s\r\n", *line);
    }
    buffer_format(out, "Content-Type: %s; charset=utf-8\r\nContent-Transfer-Encoding: %s\r\n\r\n%s", type,
                  is_plain ? "7bit" : "base64", is_plain ? lines.data : "");
    for (size_t done = 0; !is_plain && done < lines.size; done += BASE64_LINE_BYTES) {
        struct bytes part = {lines.data + done, MIN(lines.size - done, BASE64_LINE_BYTES)};

        buffer_format(out, "%s\r\n", base64_encode(c, part, BASE64));
    }
}

/* No text can hold the boundary, since nobody could know it when they wrote. */
static void add_alternatives(struct buffer *out, const struct email *email)
{
    const char *boundary = email->unique_id;

    buffer_format(out, "Content-Type: multipart/alternative;\r\n boundary=\"%s\"\r\n\r\n--%s\r\n", boundary, boundary);
    add_part(out, "text/plain", email->body);
    buffer_format(out, "\r\n--%s\r\n", boundary);
    add_part(out, "text/html", email->html);
    buffer_format(out, "\r\n--%s--\r\n", boundary);
}

struct bytes mime_format(struct ctx *c, const struct email *email)
{
    struct buffer out = buffer_new(c);

    buffer_format(&out, "Date: %s\r\nFrom: ", clock_format(c, email->created_at, "%a, %d %b %Y %H:%M:%S +0000"));
    if (text_only(email->sender_name, LOWER UPPER DIGITS " -", 60))
        buffer_add(&out, email->sender_name);
    else
        add_encoded_words(&out, email->sender_name);
    buffer_format(&out, " <%s>\r\nTo: %s\r\nSubject: ", email->sender, email->recipient);
    if (is_plain_line(email->subject) && !strstr(email->subject, "=?"))
        buffer_add(&out, email->subject);
    else
        add_encoded_words(&out, email->subject);
    buffer_format(&out, "\r\nMessage-ID: <%s%s>\r\nAuto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n",
                  email->unique_id, strchr(email->sender, '@'));
    if (email->unsubscribe_url)
        buffer_format(&out, "List-Unsubscribe: <%s>\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n",
                      email->unsubscribe_url);
    if (text_is_empty(email->html))
        add_part(&out, "text/plain", email->body);
    else
        add_alternatives(&out, email);
    return buffer_bytes(&out);
}
