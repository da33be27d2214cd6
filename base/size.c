#include "base/size.h"

#include "base/text.h"

#define MAX_BYTES INT64_C(1000000000000000000)

static const struct unit {
    const char *name, *spellings;
    int64_t bytes;
} units[] = {
    {"PiB", "pib pi", INT64_C(1) << 50},
    {"PB", "pb p petabyte petabytes", INT64_C(1000000000000000)},
    {"TiB", "tib ti", INT64_C(1) << 40},
    {"TB", "tb t terabyte terabytes", INT64_C(1000000000000)},
    {"GiB", "gib gi", 1 << 30},
    {"GB", "gb g gigabyte gigabytes", 1000000000},
    {"MiB", "mib mi", 1 << 20},
    {"MB", "mb m megabyte megabytes", 1000000},
    {"KiB", "kib ki", 1 << 10},
    {"kB", "kb k kilobyte kilobytes", 1000},
    {"B", "b byte bytes", 1},
};

static const struct unit *unit_spelt(const char *spelling)
{
    for (const struct unit *unit = units; unit < units + COUNT(units); unit++)
        if (text_has_word(unit->spellings, spelling))
            return unit;
    return NULL;
}

bool size_parse(struct ctx *c, const char *text, int64_t *bytes)
{
    text = text_trim(c, text);
    size_t whole = strspn(text, DIGITS), decimals = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    const char *rest = text + whole + (decimals ? decimals + 1 : 0);
    const char *spelling = text_lower(c, text_trim(c, rest + (text_starts(rest, "\u00A0") ? 2 : 0)));
    const struct unit *unit = unit_spelt(spelling);
    __int128 amount = 0, scale = 1;

    if (*text == '-' || text_starts(text, "\u2212"))
        return fail(c, E_INVALID, "A size cannot be negative.");
    if (strchr(text, ','))
        return fail(c, E_INVALID, "A comma could mean decimals or thousands. Write 2.5 TB or 2500 GB.");
    if (whole + decimals && !*spelling)
        return fail(c, E_INVALID, "Add a unit, such as %.20s GB or %.20s TB.", text, text);
    if (!(whole + decimals) || !unit)
        return fail(c, E_INVALID, "Write a number and a unit, such as 500 GB, 2.5 TB or 1700 GiB.");
    if (whole + decimals > 20)
        return fail(c, E_INVALID, "That size has too many digits.");
    for (const char *digit = text; digit < rest; digit++)
        amount = *digit == '.' ? amount : amount * 10 + (*digit - '0');
    while (decimals--)
        scale *= 10;
    amount = amount * unit->bytes / scale;
    *bytes = (int64_t)amount;
    return amount <= MAX_BYTES || fail(c, E_INVALID, "That size is too large.");
}

bool setting_size(struct ctx *c, const char *value, void *target)
{
    *(int64_t *)target = 0;
    return text_has_word("0", value) || size_parse(c, value, target)
        || reword(c, "must be a size. %s", c->error.message);
}

static char *scaled(struct ctx *c, double amount, double step, const char *prefix, const char *suffix)
{
    for (; amount >= step - 0.5 && prefix[1]; prefix++)
        amount /= step;

    char *number = text_format(c, amount < 100 ? "%.3g" : "%.0f", amount);
    return *prefix == ' ' ? text_format(c, "%s B", number) : text_format(c, "%s %c%s", number, *prefix, suffix);
}

char *size_format(struct ctx *c, int64_t bytes)
{
    return scaled(c, (double)bytes, 1000, " kMGTPE", "B");
}

char *size_format_binary(struct ctx *c, int64_t bytes)
{
    return scaled(c, (double)bytes, 1024, " KMGTPE", "iB");
}

char *size_format_exact(struct ctx *c, int64_t bytes)
{
    const struct unit *unit = bytes ? units : &units[COUNT(units) - 1];

    while (bytes % unit->bytes)
        unit++;
    return text_format(c, "%" PRId64 " %s", bytes / unit->bytes, unit->name);
}
