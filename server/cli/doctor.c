/* Runs every feature's checks. Those that belong to no one feature are in checks.c. */
#include "server/cli/commands.h"

#include <stdio.h>

static const char *note;
static bool is_warning;

void doctor_note(const char *text)
{
    note = text;
}

void doctor_warn(const char *text)
{
    note = text;
    is_warning = true;
}

static void print_indented(struct ctx *c, const char *text)
{
    for (char **line = text_split(c, or_empty(text), '\n'); *line; line++)
        if (**line)
            printf("        %s\n", *line);
}

static bool is_picked(const struct check *check, char **words)
{
    for (char **word = words; *word; word++)
        if (strcasestr(check->title, *word))
            return true;
    return !*words;
}

static bool run_check(struct ctx *c, const struct check *check)
{
    note = NULL;
    is_warning = false;
    bool ok = check->run(c);

    printf("%-8s%s\n", !ok ? "FAILED" : is_warning ? "warning" : "ok", check->title);
    print_indented(c, note);
    print_indented(c, recover(c).message);
    (void)fflush(stdout);
    return ok;
}

bool command_doctor(struct ctx *c, char **arguments)
{
    int runs = 0, failures = 0;

    for (const struct feature *const *feature = features; *feature; feature++) {
        for (const struct check *check = (*feature)->checks; check && check->run; check++) {
            if (is_picked(check, arguments)) {
                runs++;
                failures += !run_check(c, check);
            }
        }
    }
    if (!runs)
        return fail(c, E_NOT_FOUND, "No check has such a word in its title.");
    return !failures || fail(c, E_UNAVAILABLE, "%d check%s failed.", failures, failures == 1 ? "" : "s");
}
