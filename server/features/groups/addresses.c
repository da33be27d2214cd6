#include "server/features/groups/addresses.h"

#include "notify/mail.h"

static json_t *split_at_any(struct ctx *c, const char *text, const char *separators)
{
    char *copy = text_copy(c, text);

    for (char *at = copy; (at = strpbrk(at, separators)); at++)
        *at = '\n';
    return j_split(c, copy, '\n');
}

static bool refuse(struct ctx *c, const char *text)
{
    return fail(c, E_INVALID, "\"%s\" is not an email address, so nobody was invited.",
                text_mend(c, text, strnlen(text, 100)));
}

static bool add_address(struct ctx *c, const char *word, json_t *addresses)
{
    char *address = text_lower(c, word);

    address += text_starts(address, "mailto:") ? strlen("mailto:") : 0;
    if (text_ends(address, ".")) /* of a sentence */
        address[strlen(address) - 1] = '\0';
    if (*address == '\'' && text_ends(address + 1, "'"))
        address = text_from(c, address + 1, strlen(address) - 2);
    if (!mail_address_is_valid(address))
        return refuse(c, word);
    if (!j_includes(addresses, address))
        j_push(addresses, address);
    return true;
}

/* Without angle brackets, a word such as kim.example.org is more likely a slip than a name. */
static bool looks_like_a_slip(const char *word)
{
    return strchr(word, '.') && text_only(strrchr(word, '.') + 1, LOWER, 20);
}

static bool add_entry(struct ctx *c, const char *entry, json_t *addresses)
{
    json_t *words = split_at_any(c, entry, " \t\r,<>\"()[]"), *each;
    size_t i;

    if (json_array_size(words) && !strchr(entry, '@'))
        return refuse(c, text_trim(c, entry));
    json_array_foreach (words, i, each) {
        const char *word = json_string_value(each);
        bool is_bracketed = strstr(entry, text_format(c, "<%s>", word));

        if ((strchr(word, '@') || is_bracketed || (!strchr(entry, '<') && looks_like_a_slip(word)))
            && !add_address(c, word, addresses))
            return false;
    }
    return true;
}

/* A spreadsheet's first row, such as "Name, E-mail address". */
static bool is_header(const char *line)
{
    return !strpbrk(line, "@.") && (strcasestr(line, "mail") || strcasestr(line, "address"));
}

bool addresses_parse(struct ctx *c, const char *text, json_t **addresses)
{
    char *plain = text_copy(c, text);
    json_t *lines, *line, *entry;
    size_t i, j;

    for (char *at = plain; (at = strstr(at, "\u00a0"));) /* a space that does not break */
        at[0] = at[1] = ' ';
    if (is_header(text_from(c, plain, strcspn(plain, "\n"))))
        plain += strcspn(plain, "\n");
    lines = split_at_any(c, plain, "\n;");
    *addresses = j_array(c);
    json_array_foreach (lines, i, line) {
        /* A comma parts entries, unless it may be in a name: Lee, Kim <kim@example.org>. */
        const char *whole = json_string_value(line);
        json_t *entries = split_at_any(c, whole, strpbrk(whole, "<\t") ? "" : ",");

        json_array_foreach (entries, j, entry)
            if (!add_entry(c, json_string_value(entry), *addresses))
                return false;
    }
    return json_array_size(*addresses) || fail(c, E_INVALID, "Paste at least one email address.");
}
