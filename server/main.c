/* gatehouse: finds the command that was asked for, and runs it. */
#include "server/core/portal/feature.h"
#include "server/core/portal/portal.h"

#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

static int usage(struct ctx *c, FILE *out, int status)
{
    struct buffer text = buffer_new(c);

    buffer_add(&text, "usage: gatehouse [--config FILE] COMMAND\n\n");
    for (const struct feature *const *feature = features; *feature; feature++)
        for (const struct command *command = (*feature)->commands; command && command->name; command++)
            buffer_format(&text, "  %s %s\n      %s\n", command->name, command->arguments, command->summary);
    (void)fputs(text.data, out);
    return status;
}

/* The arguments after the command's name, or NULL if they are not this command's. */
static char **match(struct ctx *c, const struct command *command, char **arguments)
{
    int count = 0;

    for (char **word = text_split(c, command->name, ' '); *word; word++, arguments++)
        if (!text_equal(*word, *arguments))
            return NULL;
    while (arguments[count])
        count++;
    return command->argument_count < 0 || command->argument_count == count ? arguments : NULL;
}

static int run_command(struct ctx *c, const struct command *command, char **arguments)
{
    if (portal_assemble(c) && (command->is_standalone || (portal_read_config(c) && portal_open(c, false)))
        && command->run(c, arguments))
        return 0;
    (void)fprintf(stderr, "gatehouse: %s\n", c->error.message);
    return 1;
}

static int run(struct ctx *c, char **arguments)
{
    if (text_equal(arguments[0], "--config") && arguments[1]) {
        portal.config_path = arguments[1];
        arguments += 2;
    }
    if (text_has_word("help --help -h", arguments[0]))
        return usage(c, stdout, 0);
    if (text_equal(arguments[0], "--version"))
        return puts("gatehouse " GATEHOUSE_VERSION) < 0;
    for (const struct feature *const *feature = features; *feature; feature++)
        for (const struct command *command = (*feature)->commands; command && command->name; command++)
            if (match(c, command, arguments))
                return run_command(c, command, match(c, command, arguments));
    return usage(c, stderr, EXIT_USAGE);
}

int main(int argc, char **argv)
{
    struct ctx c = {.actor.name = "(command line)"};

    (void)signal(SIGPIPE, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int status = run(&c, argv + 1);
    ctx_close(&c);
    return status;
}
