#include "fuzz.h"

#include "base/json_write.h"

/* The two spell exponents differently, so both are read back. */
static void require_same(struct ctx *c, const struct buffer *ours, const json_t *value)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *theirs = j_own(c, json_loads(j_dump(c, value), flags, NULL));

    if (theirs) /* the largest numbers are rounded up beyond a double */
        require(json_equal(j_own(c, json_loadb(ours->data, ours->size, flags, NULL)), theirs));
}

static void try_value(struct ctx *c, json_t *value)
{
    struct buffer ours = buffer_new(c);

    json_write(&ours, value);
    require_same(c, &ours, value);
}

static void try_rows(struct ctx *c, json_t *rows)
{
    struct table table;
    struct buffer ours = buffer_new(c);
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row)
        if (!json_is_object(row))
            return;
    table = table_of_objects(c, rows);
    json_write_list(&ours, &table, OBJECT(c, {"next", json_null()}));
    rows = j_own(c, json_deep_copy(rows));
    json_array_foreach (rows, i, row)
        json_object_del(row, "cursor");
    require_same(c, &ours, OBJECT(c, {"items", J(rows)}, {"next", json_null()}));
}

static void try_number(struct ctx *c, double number, int decimals)
{
    require(text_equal(text_of_real(c, number), text_format(c, "%.15g", number)));
    require(text_equal(text_of_fixed(c, number, decimals), text_format(c, "%.*f", decimals, number)));
}

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *value = j_own(c, json_loadb(input.data, input.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
    struct table raw = {0};
    struct buffer ours = buffer_new(c);

    if (value)
        try_value(c, value);
    if (json_is_number(value))
        try_number(c, json_number_value(value), (int)(input.size % 19));
    if (j_parse(c, input, &value) && json_is_array(value))
        try_rows(c, value);

    table_add_column(c, &raw, "text");
    *table_add_row(c, &raw) = cell_text(input.data); /* a table's text need not be UTF-8 */
    json_write(&ours, j_table(c, raw));
    require_same(c, &ours, table_to_json(c, &raw));
}
