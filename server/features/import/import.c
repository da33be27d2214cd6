#include "server/features/import/import.h"

#include "base/file.h"
#include "server/core/portal/portal.h"
#include "server/features/import/roster.h"

#include <stdio.h>

void import_say(struct buffer *report, const char *format, ...)
{
    struct ctx step = {0};
    va_list args;

    va_start(args, format);
    char *line = text_vformat(&step, format, args);
    va_end(args);
    /* It goes to root's terminal. */
    for (char *at = text_has_control(line, "") ? line : NULL; at && *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    buffer_format(report, "%s\n", line);
    ctx_close(&step);
}

static bool read_unix_groups(struct ctx *c, const char *pairs, json_t *by_account)
{
    for (char **pair = text_split(c, pairs, ','); *pairs && *pair; pair++) {
        char **sides = text_split(c, *pair, '=');

        if (text_is_empty(sides[0]) || text_is_empty(sides[1]) || sides[2] || strpbrk(sides[1], "*()\\")
            || *sides[1] == '-')
            return fail(c, E_INVALID, "--unix-groups takes pairs such as nsf2031=lab-smith, with commas between them.");
        j_set(by_account, sides[0], sides[1]);
    }
    return true;
}

static bool read_options(struct ctx *c, char **arguments, struct import *import)
{
    const char *groups = "", *exceptions = "", *unix_groups = "", *admins = "";
    const struct option {
        const char *name, **value;
        bool *flag;
    } options[] = {
        {"--dry-run", .flag = &import->is_dry_run},
        {"--invite", .flag = &import->invites},
        {"--homes", .flag = &import->takes_homes},
        {"--directory-keys", .flag = &import->takes_directory_keys},
        {"--sync", .flag = &import->follows_slurm},
        {"--unix-groups", &unix_groups},
        {"--admins", &admins},
        {"--csv", &import->csv_path},
        {"--domain", &import->domain},
        {"--keys", &import->key_files},
        {"--groups", &groups},
        {"--except", &exceptions},
    };

    for (; *arguments; arguments++) {
        const struct option *option = options;

        while (option < options + COUNT(options) && !text_equal(option->name, *arguments))
            option++;
        if (option == options + COUNT(options))
            return fail(c, E_INVALID, "import has no option %s. `gatehouse help` lists them.", *arguments);
        if (option->flag)
            *option->flag = true;
        else if (text_is_empty(*option->value = *++arguments) || text_starts(*arguments, "--"))
            return fail(c, E_INVALID, "%s needs a value.", option->name);
    }
    import->only_groups = j_split(c, groups, ',');
    import->exceptions = j_split(c, exceptions, ',');
    for (char **name = text_split(c, admins, ','); *name; name++)
        if (**name)
            j_set(import->admins, *name, j_object(c));
    if (!read_unix_groups(c, unix_groups, import->unix_groups))
        return false;
    return !import->domain || text_only(import->domain, LOWER UPPER DIGITS ".-", 200)
        || fail(c, E_INVALID, "--domain takes what follows the @ of an address, such as example.org.");
}

static bool read_roster(struct ctx *c, const char *path, json_t **roster)
{
    struct bytes file;

    return file_read(c, AT_FDCWD, path, ROSTER_MAX_BYTES, &file)
        && (roster_parse(c, file, roster) || reword(c, "%s cannot be used.\n%s", path, c->error.message));
}

static void note_omissions(struct ctx *c, struct import *import)
{
    const char *name, *managed_group = j_text(import->site, "managed_group");
    json_t *each;

    json_object_foreach (import->groups, name, each)
        if (j_text(each, "cause"))
            import_say(&import->notes, "Left out: the account %s %s.", name, j_text(each, "cause"));
    json_object_foreach (import->admins, name, each)
        if (j_text(each, "cause"))
            import_say(&import->notes, "Left out: the admin %s %s.", name, j_text(each, "cause"));
    json_object_foreach (import->users, name, each) {
        if (j_text(each, "cause") && !json_object_get(import->admins, name))
            import_say(&import->notes, "Left out: %s %s.", name, j_text(each, "cause"));
        if (j_bool(each, "clashes_with_portal"))
            import_say(&import->notes,
                       "  The agent adopts %s all the same, since it is told before the portal is asked. "
                       "Settle that in the portal, and import again.",
                       name);
        if (j_text(each, "cause") && j_bool(each, "is_in_managed_group") && !j_bool(each, "has_key_file"))
            import_say(&import->notes, "  %s is in %s, and will have no key once sshd reads only %s for that group.",
                       name, managed_group, j_text(import->site, "key_folder"));
    }
    if (json_array_size(import->only_groups))
        return;
    json_object_foreach (import->roster, name, each)
        if (!j_bool(each, "is_used") && !json_object_get(import->users, name))
            import_say(&import->notes, "Not used: row %d of the CSV names %s, who is neither in Slurm nor in %s.",
                       (int)j_int(each, "row"), name, managed_group);
}

static void print_report(struct ctx *c, const struct import *import)
{
    const struct {
        int count;
        const char *one, *many;
    } counts[] = {
        {import->counts.people, "person", "people"}, {import->counts.admins, "admin", "admins"},
        {import->counts.groups, "group", "groups"},  {import->counts.members, "membership", "memberships"},
        {import->counts.keys, "key", "keys"},        {import->counts.key_files, "key file", "key files"},
        {import->counts.homes, "home", "homes"},     {import->counts.invitations, "invitation", "invitations"},
    };
    json_t *parts = j_array(c);

    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i].count)
            j_push(parts,
                   text_format(c, "%d %s", counts[i].count, counts[i].count == 1 ? counts[i].one : counts[i].many));
    printf("%s%s%s%s", import->changes.data, import->changes.size ? "\n" : "", import->notes.data,
           import->notes.size ? "\n" : "");
    if (import->counts.former_members)
        printf(import->is_dry_run ? "A dry run: it would end %s.\n" : "Ended %s.\n",
               text_count(c, import->counts.former_members, "membership"));
    else if (!json_array_size(parts))
        puts("There is nothing to change.");
    if (json_array_size(parts))
        printf(import->is_dry_run ? "A dry run: nothing was changed. It would add %s.\n" : "Added %s.\n",
               j_join(c, parts, ", "));
}

static bool run_import(struct ctx *c, char **arguments)
{
    struct import import = {.key_files = ".ssh/authorized_keys .ssh/authorized_keys2",
                            .roster = j_object(c),
                            .users = j_object(c),
                            .groups = j_object(c),
                            .admins = j_object(c),
                            .unix_groups = j_object(c),
                            .other_accounts = j_object(c),
                            .changes = buffer_new(c),
                            .notes = buffer_new(c)};

    if (!read_options(c, arguments, &import))
        return false;
    if (geteuid() != 0)
        return fail(c, E_FORBIDDEN, "Run import as root: only root can tell the agent to adopt someone.");
    if (!portal_read_config(c) || (import.csv_path && !read_roster(c, import.csv_path, &import.roster))
        || !import_survey(c, &import) || !(import.is_dry_run || import_hand_over(c, &import)) || !portal_open(c, false))
        return false;
    import_read_keys(c, &import);
    if (!import_write_rows(c, &import))
        return false;

    bool is_finished = import_finish(c, &import) && (!import.follows_slurm || import_follow_slurm(c, &import));
    note_omissions(c, &import);
    print_report(c, &import);
    (void)fflush(stdout);
    return is_finished || reword(c, "The import is not finished: %s Run it again to do the rest.", c->error.message);
}

static bool show_roster(struct ctx *c, char **arguments)
{
    json_t *roster, *person;
    const char *name;

    if (!read_roster(c, arguments[0], &roster))
        return false;
    json_object_foreach (roster, name, person)
        printf("%s\t%s\t%s\n", name, j_text(person, "full_name"), j_text(person, "email"));
    return true;
}

const struct command import_commands[] = {
    {"import preview", "FILE", "Shows how import would read a CSV of names and email addresses.", 1, show_roster,
     .is_standalone = true},
    {"import",
     "[--dry-run] [--csv FILE] [--domain DOMAIN] [--groups A,B] [--except A,B] [--unix-groups"
     " ACCOUNT=GROUP,...] [--admins A,B] [--sync] [--keys PATHS]"
     " [--directory-keys] [--homes] [--invite]",
     "Adopts the cluster's present users, Slurm accounts and SSH keys. Run it as root.", -1, run_import,
     .is_standalone = true},
    {0},
};

const struct feature import_feature = {.commands = import_commands};
