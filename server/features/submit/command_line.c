/* What sbatch takes on its command line: a script's path, options, and the script's arguments. */
#include "server/features/submit/submit.h"

#include "agent/client.h"
#include "base/crypto.h"
#include "server/core/accounts/people.h"
#include "slurm/directives.h"
#include "slurm/sbatch.h"
#include "slurm/shell.h"

enum { MAX_WORDS_BYTES = 64 * 1024 };

static const char *resolve(struct ctx *c, const char *home, const char *folder, const char *path)
{
    if (text_equal(path, "~") || text_starts(path, "~/"))
        return CONCAT(c, home, path + 1);
    return *path == '/' ? path : CONCAT(c, folder, "/", path);
}

bool input_script_path(struct request *r, struct submission *submission, const char **script)
{
    struct ctx *c = r->c;
    struct buffer content = buffer_new(c);
    const char *path;
    struct person me;

    if (!input_line(r, "path", OPTIONAL, 4000, &path)
        || !input_line(r, "file_name", OPTIONAL, 255, &submission->file_name))
        return false;
    if (!*path)
        return true;
    if (input_bytes(r, "script").size || input_bytes(r, "dstack").size || input_bytes(r, "file").size)
        return fail_field(c, "path", "Send either a script or its path, not both.");
    if (!people_me_on_cluster(c, &me))
        return false;
    path = resolve(c, me.home, resolve(c, me.home, me.home, submission->folder), path);
    submission->file_name = strrchr(path, '/') + 1;
    submission->stand_in = text_hex(c, crypto_sha256(c, input_body(r)));
    if (!agent_stream_files(c, "file.read",
                            OBJECT(c, {"user", J(me.username)}, {"path", J(path)}, {"limit", J(MAX_SCRIPT_BYTES + 1)}),
                            sink_into(&content), NULL))
        return recover_from(c, E_NOT_FOUND) && fail_field(c, "path", "There is no file %s.", path);
    if (content.size > MAX_SCRIPT_BYTES)
        return fail_field(c, "path", "A script may have at most %d KiB.", MAX_SCRIPT_BYTES >> 10);
    return text_decode_file(c, buffer_bytes(&content), script) || blame_field(c, "path");
}

/* A later option takes the place of an earlier one, as the command line does with the header. */
static bool add_options(struct ctx *c, const json_t *options, const char **script)
{
    struct buffer line = buffer_new(c);
    struct sbatch_job job;
    json_t *option;
    size_t i;

    buffer_add(&line, "#SBATCH");
    json_array_foreach (options, i, option) {
        const char *word = json_string_value(option);

        if (!*word || text_has_control(word, "") || text_has_word(": hetjob packjob", word))
            return fail_field(c, "options",
                              "An option or its value cannot be empty, have two lines, or begin another component.");
        buffer_format(&line, " %s", directives_quote(c, word));
    }
    buffer_add(&line, "\n");
    if (!sbatch_read(c, *script, &job))
        return blame_field(c, "script");
    if (job.next)
        return fail_field(c, "options", "Put the options of a heterogeneous job in its script.");
    *script = directives_append(c, job.script, line.data);
    if (sbatch_read(c, *script, &job))
        return true;
    const char *cause = recover(c).message;
    return fail_field(c, "options", "%s",
                      text_starts(cause, "Line ") && strstr(cause, ": ") ? strstr(cause, ": ") + 2 : cause);
}

/* A shell script gets them by `set`, which every release of Slurm can carry. */
static void add_arguments(struct ctx *c, json_t *arguments, struct submission *submission)
{
    const char *script = directives_mend(c, submission->script);
    struct buffer line = buffer_new(c);
    json_t *argument;
    size_t i;

    if (!text_starts(script, "#!") || !is_shell_script(c, script)) {
        submission->arguments = arguments;
        return;
    }
    buffer_add(&line, "set --");
    json_array_foreach (arguments, i, argument)
        buffer_format(&line, " %s", shell_quote(c, json_string_value(argument)));
    submission->script = directives_append(c, script, CONCAT(c, line.data, "\n"));
}

bool input_command_line(struct request *r, struct submission *submission, bool is_task)
{
    json_t *options, *arguments;
    struct ctx *c = r->c;

    if (!input_list(r, "options", &options) || !input_list(r, "arguments", &arguments))
        return false;
    if (submission->has_arguments_inside)
        arguments = j_array(c);
    const char *field = json_array_size(arguments) ? "arguments" : "options";
    const char *all = CONCAT(c, j_join(c, options, " "), j_join(c, arguments, " "));
    if (is_task && (json_array_size(options) || json_array_size(arguments)))
        return fail_field(
            c, field, "A dstack file takes no options, and arguments only where its commands have ${{ run.args }}.");
    if (strlen(all) > MAX_WORDS_BYTES || strchr(all, '\r'))
        return fail_field(c, field, "Options and arguments may have at most %d KiB, and no carriage return.",
                          MAX_WORDS_BYTES >> 10);
    if (json_array_size(options) && !add_options(c, options, &submission->script))
        return false;
    if (json_array_size(arguments))
        add_arguments(c, arguments, submission);
    return true;
}
