#include "server/features/import/roster.h"

#include "base/sheet.h"
#include "notify/mail.h"

enum { MAX_TITLE_ROWS = 50, MAX_FAULTS_SHOWN = 20, MAX_NAME_CHARACTERS = 100 };
enum column { USERNAME, EMAIL, FULL_NAME, GIVEN_NAME, FAMILY_NAME, COLUMN_COUNT };

/* Headings are compared in lower case, by their letters alone. A vague one counts only where no plain one does. */
static const struct heading {
    const char *meaning, *plain, *vague;
} headings[COLUMN_COUNT] = {
    [USERNAME] = {"username", "username login loginname logon unixname netid samaccountname", "user userid uid"},
    [EMAIL] = {"email address", "email emailaddress mail mailaddress", ""},
    [FULL_NAME] = {"full name", "fullname displayname realname", "name cn"},
    [GIVEN_NAME] = {"first name", "firstname givenname forename", "first"},
    [FAMILY_NAME] = {"last name", "lastname familyname surname", "last sn"},
};

struct sheet {
    json_t *rows;
    size_t header, open_row;
    size_t columns[COLUMN_COUNT]; /* from 1; 0: there is none */
    json_t *people, *addresses;
    struct buffer faults;
    int fault_count;
};

char *roster_tidy(struct ctx *c, const char *text)
{
    struct buffer tidy = buffer_new(c);
    bool is_after_space = false;

    for (; *text; text++) {
        if (text_starts(text, "\u200B") || text_starts(text, "\uFEFF")) {
            text += 2;
        } else if (strchr(SPACES, *text) || text_starts(text, "\u00A0")) {
            text += !strchr(SPACES, *text);
            is_after_space = tidy.size > 0;
        } else {
            buffer_add(&tidy, is_after_space ? " " : "");
            buffer_add_char(&tidy, *text);
            is_after_space = false;
        }
    }
    return tidy.data;
}

static const char *cell_at(const json_t *row, size_t column)
{
    return column ? or_empty(json_string_value(json_array_get(row, column - 1))) : "";
}

static const char *letters_of(struct ctx *c, const char *text)
{
    struct buffer letters = buffer_new(c);

    for (text = text_lower(c, text); *text; text++)
        if (strchr(LOWER, *text))
            buffer_add_char(&letters, *text);
    return letters.data;
}

/* The first column after `after` that has one of these headings, or 0. */
static size_t find_heading(struct ctx *c, const json_t *row, const char *words, size_t after)
{
    for (size_t column = after + 1; column <= json_array_size(row); column++) {
        const char *letters = letters_of(c, cell_at(row, column));

        if (*letters && text_has_word(words, letters))
            return column;
    }
    return 0;
}

static const char *headings_used(struct ctx *c, const json_t *row, enum column column)
{
    return find_heading(c, row, headings[column].plain, 0) ? headings[column].plain : headings[column].vague;
}

static bool find_header(struct ctx *c, struct sheet *sheet)
{
    for (sheet->header = 0; sheet->header < json_array_size(sheet->rows) && sheet->header < MAX_TITLE_ROWS;
         sheet->header++) {
        const json_t *row = json_array_get(sheet->rows, sheet->header);
        const size_t *columns = sheet->columns;

        for (enum column column = 0; column < COLUMN_COUNT; column++)
            sheet->columns[column] = find_heading(c, row, headings_used(c, row, column), 0);
        if (columns[USERNAME] && (columns[EMAIL] || columns[FULL_NAME] || columns[FAMILY_NAME]))
            return true;
    }
    return false;
}

/* The separator is the one that makes a header of some row. */
static bool split(struct ctx *c, const char *text, struct sheet *sheet)
{
    for (const char *separator = ",;\t|"; *separator; separator++) {
        sheet->rows = sheet_split(c, text, *separator, &sheet->open_row);
        if (find_header(c, sheet))
            return true;
    }
    return fail(c, E_INVALID,
                "No row is a header. One must have a cell \"username\", and a cell \"email\" or \"name\", with commas, "
                "semicolons or tabs between them.");
}

static bool check_header(struct ctx *c, struct sheet *sheet)
{
    const json_t *row = json_array_get(sheet->rows, sheet->header);
    size_t *columns = sheet->columns;

    if (columns[FULL_NAME] && !find_heading(c, row, headings[FULL_NAME].plain, 0)) {
        if (columns[GIVEN_NAME] && !columns[FAMILY_NAME])
            return fail(c, E_INVALID,
                        "Row %zu: \"%.40s\" could be the full name or the last name. Call it one of those.",
                        sheet->header + 1, roster_tidy(c, cell_at(row, columns[FULL_NAME])));
        if (columns[FAMILY_NAME] && !columns[GIVEN_NAME])
            return fail(c, E_INVALID,
                        "Row %zu: \"%.40s\" could be the full name or the first name. Call it one of those.",
                        sheet->header + 1, roster_tidy(c, cell_at(row, columns[FULL_NAME])));
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        size_t second = columns[column] ? find_heading(c, row, headings_used(c, row, column), columns[column]) : 0;

        if (second)
            return fail(c, E_INVALID, "Row %zu: columns %zu and %zu could both be the %s. Rename or delete one.",
                        sheet->header + 1, columns[column], second, headings[column].meaning);
    }
    return true;
}

static const char *value_of(struct ctx *c, const struct sheet *sheet, const json_t *row, enum column column)
{
    const char *value = roster_tidy(c, cell_at(row, sheet->columns[column]));

    return text_has_word("N/A n/a #N/A NULL -", value) ? "" : value;
}

/* How many cells there are, leaving out empty ones at the end. */
static size_t width_of(struct ctx *c, const json_t *row)
{
    size_t width = json_array_size(row);

    while (width && !*roster_tidy(c, cell_at(row, width)))
        width--;
    return width;
}

static bool read_email(struct ctx *c, const char *cell, const char **email)
{
    const char *bracket = strchr(cell, '<');

    if (text_has_control(cell, ""))
        return fail(c, E_INVALID, "the email address holds a control character.");
    *email = bracket && text_ends(cell, ">") ? text_from(c, bracket + 1, strlen(bracket) - 2) : cell;
    if (text_starts(text_lower(c, *email), "mailto:"))
        *email += strlen("mailto:");
    if (strchr(*email, '@') != strrchr(*email, '@'))
        return fail(c, E_INVALID, "\"%s\" holds several addresses. Keep one.", cell);
    return !*cell || mail_address_is_valid(*email) || fail(c, E_INVALID, "\"%s\" is not an email address.", cell);
}

static bool read_name(struct ctx *c, const struct sheet *sheet, const json_t *row, const char **name)
{
    *name = value_of(c, sheet, row, FULL_NAME);
    if (!**name || (sheet->columns[GIVEN_NAME] && text_equal(*name, value_of(c, sheet, row, FAMILY_NAME))))
        *name = roster_tidy(
            c, text_format(c, "%s %s", value_of(c, sheet, row, GIVEN_NAME), value_of(c, sheet, row, FAMILY_NAME)));
    if (text_has_control(*name, ""))
        return fail(c, E_INVALID, "the name holds a control character.");
    if (text_characters(*name) > MAX_NAME_CHARACTERS)
        return fail(c, E_INVALID, "the name has over %d characters.", MAX_NAME_CHARACTERS);
    return true;
}

static bool add_person(struct ctx *c, struct sheet *sheet, const char *username, json_t *person)
{
    const json_t *earlier = json_object_get(sheet->people, username);
    const char *address = text_lower(c, j_text(person, "email"));
    const json_t *holder = json_object_get(sheet->addresses, address);

    if (earlier)
        return (text_equal(text_lower(c, j_text(earlier, "email")), address)
                && text_equal(j_text(earlier, "full_name"), j_text(person, "full_name")))
            || fail(c, E_INVALID, "%s is also in row %d, with another name or address.", username,
                    (int)j_int(earlier, "row"));
    if (holder && *address)
        return fail(c, E_INVALID, "%s is also the address of someone else, in row %d.", address,
                    (int)j_int(holder, "row"));
    j_set(sheet->people, username, person);
    j_set(sheet->addresses, address, person);
    return true;
}

static bool read_row(struct ctx *c, struct sheet *sheet, size_t index)
{
    const json_t *row = json_array_get(sheet->rows, index), *header = json_array_get(sheet->rows, sheet->header);
    const char *username = value_of(c, sheet, row, USERNAME), *email, *name;
    size_t width = width_of(c, row);

    if (!width || json_equal(row, header))
        return true;
    if (width > json_array_size(header))
        return fail(c, E_INVALID,
                    "it has %zu cells, and the header has %zu. Put quotes around a cell that holds the separator.",
                    width, json_array_size(header));
    if (width == 1 && strpbrk(cell_at(row, 1), ",;\t|") && strchr(cell_at(row, 1), '@'))
        return fail(c, E_INVALID, "it is all in one cell. Use the same separator as in the header.");
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (strchr(cell_at(row, sheet->columns[column]), '\n') && strpbrk(cell_at(row, sheet->columns[column]), "@")
            && column != EMAIL)
            return fail(c, E_INVALID, "the %s runs on into other rows. Look for a stray quote.",
                        headings[column].meaning);
    if (!read_email(c, value_of(c, sheet, row, EMAIL), &email) || !read_name(c, sheet, row, &name))
        return false;
    /* A total or a note below the table names nobody. */
    if (!*email && !*name)
        return true;
    if (!*username || text_has_control(username, ""))
        return fail(c, E_INVALID, "it has no username.");
    return add_person(c, sheet, username,
                      OBJECT(c, {"row", J((int64_t)index + 1)}, {"full_name", J(name)}, {"email", J(email)}));
}

static void note_fault(struct sheet *sheet, size_t row, const char *cause)
{
    if (++sheet->fault_count <= MAX_FAULTS_SHOWN)
        buffer_format(&sheet->faults, "%sRow %zu: %s", sheet->faults.size ? "\n" : "", row, cause);
}

static bool decode(struct ctx *c, struct bytes file, const char **text)
{
    if (file.size >= 4 && (!memcmp(file.data, "PK\3\4", 4) || !memcmp(file.data, "\xD0\xCF\x11\xE0", 4)))
        return fail(c, E_INVALID, "This is a workbook. Save its sheet as CSV.");
    if (!text_decode_file(c, file, text))
        return reword(c, "%s Save the sheet as CSV UTF-8.", c->error.message);
    *text = text_unix_lines(c, *text);
    return true;
}

bool roster_parse(struct ctx *c, struct bytes file, json_t **people)
{
    struct sheet sheet = {.people = j_object(c), .addresses = j_object(c), .faults = buffer_new(c)};
    const char *text;

    if (!decode(c, file, &text) || !split(c, text, &sheet) || !check_header(c, &sheet))
        return false;
    for (size_t index = sheet.header + 1; index < json_array_size(sheet.rows); index++) {
        struct ctx step = ctx_child(c);

        if (!read_row(&step, &sheet, index))
            note_fault(&sheet, index + 1, step.error.message);
        ctx_close(&step);
    }
    if (sheet.open_row)
        note_fault(&sheet, sheet.open_row, "a quote is opened and never closed.");
    if (sheet.fault_count > MAX_FAULTS_SHOWN)
        buffer_format(&sheet.faults, "\nThere are %d more.", sheet.fault_count - MAX_FAULTS_SHOWN);
    *people = sheet.people;
    return !sheet.fault_count || fail(c, E_INVALID, "%s", sheet.faults.data);
}
