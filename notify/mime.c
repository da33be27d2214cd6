#include "notify/mime.h"

#include "base/clock.h"
#include "base/crypto.h"

#include <sys/param.h>

enum { MAX_PLAIN_LINE = 900, ENCODED_WORD_BYTES = 39 };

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

static void free_headers(void *headers)
{
    curl_slist_free_all(headers);
}

static const char *with_words(struct ctx *c, const char *text, bool is_plain)
{
    struct buffer words = buffer_new(c);

    if (is_plain)
        return text;
    add_encoded_words(&words, text);
    return words.data;
}

struct curl_slist *mime_headers(struct ctx *c, const struct email *email)
{
    const char *name = with_words(c, email->sender_name, text_only(email->sender_name, LOWER UPPER DIGITS " -", 60));
    const char *subject = with_words(c, email->subject, is_plain_line(email->subject) && !strstr(email->subject, "=?"));
    const char *lines[] = {
        CONCAT(c, "Date: ", clock_format(c, email->created_at, "%a, %d %b %Y %H:%M:%S +0000")),
        text_format(c, "From: %s <%s>", name, email->sender),
        CONCAT(c, "To: ", email->recipient),
        CONCAT(c, "Subject: ", subject),
        text_format(c, "Message-ID: <%s%s>", email->unique_id, strchr(email->sender, '@')),
        "Auto-Submitted: auto-generated",
        "Content-Type: multipart/alternative",
        email->unsubscribe_url ? text_format(c, "List-Unsubscribe: <%s>", email->unsubscribe_url) : NULL,
        email->unsubscribe_url ? "List-Unsubscribe-Post: List-Unsubscribe=One-Click" : NULL,
    };
    struct curl_slist *headers = NULL;

    for (size_t i = 0; i < COUNT(lines) && lines[i]; i++)
        headers = curl_slist_append(headers, lines[i]);
    arena_defer(&c->arena, free_headers, headers);
    return headers;
}

static void add_part(struct ctx *c, curl_mime *body, const char *type, const char *text)
{
    curl_mimepart *part = curl_mime_addpart(body);
    struct buffer lines = buffer_new(c);

    for (char **line = text_split(c, text_trim(c, text_unix_lines(c, text)), '\n'); *line; line++)
        buffer_format(&lines, "%s\r\n", *line);
    curl_mime_data(part, lines.data, lines.size);
    curl_mime_type(part, type);
    curl_mime_encoder(part, "quoted-printable");
}

curl_mime *mime_body(struct ctx *c, CURL *curl, const struct email *email)
{
    curl_mime *body = curl_mime_init(curl);

    add_part(c, body, "text/plain; charset=utf-8", email->body);
    if (!text_is_empty(email->html))
        add_part(c, body, "text/html; charset=utf-8", email->html);
    return body;
}
