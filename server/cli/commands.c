#include "server/cli/commands.h"

#include "base/file.h"
#include "server/core/accounts/password.h"
#include "server/core/accounts/people.h"
#include "server/core/http/router.h"
#include "server/core/portal/portal.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

bool ask_for_password(struct ctx *c, const char **password)
{
    char *line = NEW(c, char, PASSWORD_MAX_BYTES + 1);

    if (isatty(STDIN_FILENO)) {
        *password = text_copy(c, or_empty(getpass("Password: ")));
        return text_equal(*password, getpass("The same again: ")) || fail(c, E_INVALID, "The passwords differ.");
    }
    if (!fgets(line, PASSWORD_MAX_BYTES + 1, stdin))
        return fail(c, E_INVALID, "Give the password on standard input.");
    *password = text_from(c, line, strcspn(line, "\r\n"));
    return true;
}

static bool set_password(struct ctx *c, char **arguments)
{
    const char *password, *hash;
    struct person person;

    return people_named(c, arguments[0], &person) && ask_for_password(c, &password) && password_hash(c, password, &hash)
        && people_set_password(c, &person, hash);
}

/* It mostly runs other programs, so it is a script. */
static bool command_setup(struct ctx *c, char **arguments)
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return fail_errno(c, E_UNAVAILABLE, "Cannot find this program's own file");

    char *script = CONCAT(c, file_parent(c, file_parent(c, self)), "/lib/gatehouse/configure");
    arguments[-1] = script; /* in place of the command's name */
    execv(script, arguments - 1);
    return fail_errno(c, E_UNAVAILABLE, "Install the package first. Cannot run %s", script);
}

static bool list_routes(struct ctx *c, char **arguments)
{
    for (const struct route *const *route = router_routes(); *route; route++)
        printf("%-6s %-28s %-9s%s%s\n", method_name((*route)->method), (*route)->pattern,
               permission_name((*route)->permission), route_is_page(*route) ? " page" : "",
               (*route)->is_page_only ? "" : " api");
    return true;
}

static bool list_settings(struct ctx *c, char **arguments)
{
    for (const struct setting *const *table = portal_setting_tables(c); *table; table++)
        for (const struct setting *setting = *table; setting->key; setting++)
            printf("[%s] %s = %s\n", setting->section, setting->key,
                   setting->fallback ? setting->fallback : "(required)");
    return true;
}

static const struct command commands[] = {
    {"try", "--slurmrestd URL [--listen ADDRESS[:PORT]]",
     "Shows your cluster as your token in SLURM_JWT sees it. It needs no root and changes nothing.", -1, command_try,
     .is_standalone = true},
    {"setup", "[OPTION...]",
     "Finds Slurm and the homes, writes the configs and starts the portal. --help lists its options.", -1,
     command_setup, .is_standalone = true},
    {"init", "--url URL --username NAME --email ADDRESS [--full-name NAME] [--data FOLDER] [--listen ADDRESS:PORT]",
     "Writes the config, unless there is one, and makes the first admin. Reads their password.", -1, command_init,
     .is_standalone = true},
    {"serve", "", "Runs the portal.", 0, command_serve, .is_standalone = true},
    {"doctor", "[WORD...]", "Checks what the portal relies on, and says how to mend it. WORDs pick checks by title.",
     -1, command_doctor},
    {"settings", "", "Lists every setting of gatehouse.conf with its default.", 0, list_settings,
     .is_standalone = true},
    {"password set", "USER", "Reads a new password for someone, and signs them out everywhere.", 1, set_password},
    {"routes", "", "Lists every route and who may use it.", 0, list_routes, .is_standalone = true},
    {0},
};

const struct feature cli_feature = {.commands = commands, .checks = core_checks};
