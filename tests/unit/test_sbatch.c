#include "unit.h"

#include "slurm/directives.h"
#include "slurm/rest.h"
#include "slurm/sbatch.h"

static bool describe(const char *options, struct sbatch_job *job)
{
    return sbatch_read(c, text_format(c, "#!/bin/bash\n#SBATCH %s\ntrue\n", options), job);
}

static int64_t number_for(const char *options, const char *key)
{
    struct sbatch_job job;

    assert_true(describe(options, &job));
    return j_int(job.options, key);
}

static void time_and_memory_mean_what_they_mean_to_sbatch(void **state)
{
    static const struct {
        const char *option;
        int64_t value;
    } minutes[] = {{"-t45", 45},     {"-t 10:00", 10},    {"-t 0:20", 1},      {"-t 6:00:00", 360},
                   {"-t 1-6", 1800}, {"-t 2-0:30", 2910}, {"-t 1:90:00", 150}, {"-t 2-12:30:15", 3631}},
      mebibytes[] = {
          {"--mem=4G", 4096}, {"--mem=4gb", 4096}, {"--mem=4000", 4000}, {"--mem=512K", 1}, {"--mem=1T", 1048576}};

    for (size_t i = 0; i < COUNT(minutes); i++)
        assert_int_equal(number_for(minutes[i].option, "time"), minutes[i].value);
    for (size_t i = 0; i < COUNT(mebibytes); i++)
        assert_int_equal(number_for(mebibytes[i].option, "mem"), mebibytes[i].value);
}

/* results.tsv records what the real sbatch made of each script. */
static void the_recorded_scripts_are_read_as_sbatch_read_them(void **state)
{
    const char *mended = "crlf.sh crlf_one_line.sh bom.sh cr_only.sh escaped_space.sh";
    const char *for_slurm_to_refuse = "time_0.sh time_UNLIMITED.sh mem_1T.sh";
    char **rows = text_split(c, text_trim(c, unit_file("tests/fixtures/sbatch/results.tsv").data), '\n');
    int count = 0;

    for (rows++; *rows; rows++, count++) {
        char **columns = text_split(c, *rows, '\t');
        struct bytes script = unit_file(text_format(c, "tests/fixtures/sbatch/%s", columns[0]));
        struct sbatch_job job = {0};
        bool is_read = text_is_utf8(script.data, script.size) && sbatch_read(c, script.data, &job);
        const char *cause = or_empty(recover(c).message), *name = strstr(columns[2], "JobName=");

        if (text_has_word(mended, columns[0]) || text_has_word(for_slurm_to_refuse, columns[0])) {
            assert_true(is_read);
        } else if (text_equal(columns[1], "no")) {
            assert_string_equal(is_read ? columns[0] : "refused", "refused");
        } else if (!is_read) {
            assert_string_equal(strstr(cause, "not supported") ? "named" : cause, "named");
        } else {
            assert_true(!name || text_starts(name + strlen("JobName="), or_empty(j_text(job.options, "job-name"))));
            assert_int_equal(j_int(job.options, "nodes") == 2 && j_int(job.options, "most-nodes") == 2,
                             strstr(columns[2], "NumNodes=2-2 NumCPUs") != NULL);
        }
    }
    assert_int_equal(count, 112);
}

static void an_ignored_directive_is_pointed_out(void **state)
{
    struct sbatch_job job;

    assert_true(sbatch_read(c, "#!/bin/sh\n  #SBATCH -N2\n# SBATCH -N2\n##SBATCH -N2\nset -e\n#SBATCH -N2\n", &job));
    assert_null(j_get(job.options, "nodes"));
    assert_string_equal(j_join(c, job.warnings, " "),
                        "Line 2 has no effect, because it is indented. "
                        "Line 3 has no effect, because it does not start with exactly #SBATCH. "
                        "Line 6 has no effect, because it comes after the first command.");
}

static void a_mistake_gets_its_line_and_the_likely_fix(void **state)
{
    static const char *const cases[][2] = {
        {"\u2013gpus=2", "Line 2: \u2013gpus=2 starts with a word processor's dash. Write --gpus=2."},
        {"\u2014N 2", "Write -N."},
        {"--job_name=a", "Line 2: sbatch has no option --job_name. Did you mean --job-name?"},
        {"--NODES=2", "Did you mean --nodes?"},
        {"--partiton=a", "Did you mean --partition?"},
        {"--tiem=5", "Did you mean --time?"},
        {"--memory=4G", "Did you mean --mem?"},
        {"--gpu=2", "Did you mean --gpus?"},
        {"-nodes=2", "Write --nodes=2."},
        {"nodes=2", "Did you mean --nodes=2?"},
        {"--nodes=$N", "No shell reads #SBATCH lines"},
        {"--requeue=yes", "--requeue takes no value"},
        {"--nodes\u00A02", "no-break space"},
        {"--mem=1G\n#SBATCH --mem-per-cpu=1G", "Line 3: --mem-per-cpu cannot be used together with --mem."},
    };
    struct sbatch_job job;

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(describe(cases[i][0], &job), cases[i][1]);
}

static void what_sbatch_takes_literally_is_pointed_out(void **state)
{
    static const char *const cases[][2] = {
        {"-o /tmp/$USER.log", "Line 2: --output is taken as written"},
        {"-e ~/e.log", "not your home"},
        {"-J \u201Ca\u201D", "curly"},
        {"--job-name\n#SBATCH --nodes=2", "so it takes --nodes=2"},
        {"-output=a", "Did you mean --output=a?"},
        {"--mail-type=END,FINISH", "has no type FINISH"},
        {"--mail-user=a@example.org", "no effect without --mail-type"},
    };
    struct sbatch_job job;

    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(describe(cases[i][0], &job));
        const char *warnings = j_join(c, job.warnings, " ");
        assert_string_equal(strstr(warnings, cases[i][1]) ? cases[i][1] : warnings, cases[i][1]);
    }
}

static void a_list_of_nodes_is_measured_and_not_spelled_out(void **state)
{
    static const char *const malformed[] = {"a[", "a[]",    "a[1", "a[1-]", "a[1,]",           "a[2-1]",
                                            "a]", "a[[1]]", "a/b", ",",     "a[1-9999999999]", "a[1][1][1][1][1]"};
    struct sbatch_job job;

    assert_true(describe("-x rack[1-2]gpu[01-08,12].ib,head, -w n[0-99][0-99]", &job));
    assert_true(describe(text_format(c, "-x n%0250d[0-9999]", 0), &job));
    assert_refused(describe(text_format(c, "-x n%0251d[0-9999]", 0), &job), "--exclude needs names of at most 255");
    assert_refused(describe("-w n[0-99][0-99],head", &job), "Line 2: --nodelist needs at most 10,000 nodes");
    assert_refused(describe("-x n[0-999999999][0-999999999][0-999999999]", &job), "at most 10,000 nodes");
    for (size_t i = 0; i < COUNT(malformed); i++)
        assert_refused(describe(text_format(c, "-x %s", malformed[i]), &job), "needs names of nodes such as");
}

static void only_line_ends_are_mended(void **state)
{
    static const char *const cases[][2] = {
        {"#!/bin/sh\ntr -d '\r\r'\n", "#!/bin/sh\ntr -d '\r\r'\n"},
        {"\uFEFF#!/bin/sh\r\ntr -d '\r'\r\n", "#!/bin/sh\ntr -d '\r'\n"},
        {"#!/bin/sh\r\r\ntrue\r\r\n", "#!/bin/sh\ntrue\n"},
        {"#!/bin/sh\r\rtrue\r", "#!/bin/sh\n\ntrue\n"},
        {"#!/bin/sh\rtrue\n", "#!/bin/sh\ntrue\n"},
        {"", ""},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(directives_mend(c, cases[i][0]), cases[i][1]);
}

static void a_written_directive_reads_back_as_it_was(void **state)
{
    const char *value = "it's a \"b\\ c\" # d";
    const char *script = "#!/bin/sh\n#SBATCH -J old\n\n# words\ntrue\n#SBATCH -J late";
    struct sbatch_job job;

    assert_true(sbatch_read(c, directives_append(c, script, directives_write(c, "job-name", value)), &job));
    assert_string_equal(j_text(job.options, "job-name"), value);
    assert_string_equal(directives_append(c, "#!/bin/sh", "a\n"), "#!/bin/sh\na\n");
}

static void the_needs_of_a_job_are_counted(void **state)
{
    static const struct {
        const char *options;
        int64_t nodes, cpus, gpus, memory_mib, array_tasks;
    } cases[] = {
        {"-N2 --gres=gpu:a100:8,disk:5 --ntasks-per-node=8 -c4 --mem=1G", 2, 64, 16, 2048, 0},
        {"--gpus=16 --gpus-per-node=8 --cpus-per-gpu=2 --mem-per-gpu=10", 2, 32, 16, 160, 0},
        {"-n6 --gpus-per-task=2 --mem-per-cpu=100 -a 0-9:3,20%2", 1, 6, 12, 600, 5},
        {"-w gpu[1-3] --gres=gpu", 3, 3, 3, 0, 0},
    };
    struct sbatch_job job;

    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(describe(cases[i].options, &job));
        struct sbatch_needs needs = sbatch_needs(c, &job);
        assert_int_equal(needs.nodes, cases[i].nodes);
        assert_int_equal(needs.cpus, cases[i].cpus);
        assert_int_equal(needs.gpus, cases[i].gpus);
        assert_int_equal(needs.memory_mib, cases[i].memory_mib);
        assert_int_equal(needs.array_tasks, cases[i].array_tasks);
    }
}

static char **fixture_lines(const char *name)
{
    return text_split(c, text_trim(c, unit_file(text_format(c, "tests/fixtures/sbatch/%s", name)).data), '\n') + 1;
}

/* slurmrestd only warns of a field that it does not know, and runs the job without it. */
static void each_version_is_sent_only_fields_that_it_reads(void **state)
{
    const struct sbatch_shell shell = {"/home/sample", "head", "0022", j_object(c)};

    for (char **known = fixture_lines("fields.txt"); *known; known++) {
        int64_t version, made = 0;

        assert_true(text_to_int(text_from(c, *known, 2), &version));
        for (char **line = fixture_lines("options.txt"); *line; line++) {
            const char *arrow = strstr(*line, " => "), *key;
            json_t *request, *value;
            struct sbatch_job job;

            if (!describe(arrow ? text_from(c, *line, (size_t)(arrow - *line)) : *line, &job)
                || !sbatch_request(c, &job, &shell, (int)version, &request)) {
                assert_true(text_starts(recover(c).message, "Line 2: "));
                continue;
            }
            made++;
            json_object_foreach (j_get(request, "job"), key, value)
                assert_string_equal(text_has_word(*known, key) ? "known" : key, "known");
        }
        assert_true(made > 120);
    }
}

static json_t *request_for(const char *options, int version)
{
    const struct sbatch_shell shell = {"/home/sample", "head", "0022", j_object(c)};
    struct sbatch_job job;
    json_t *request = NULL;

    assert_true(describe(options, &job) && sbatch_request(c, &job, &shell, version, &request));
    return request;
}

static void the_script_stands_beside_the_job_for_every_release_of_23_11(void **state)
{
    assert_non_null(j_text(request_for("-N1", 40), "script"));
    assert_non_null(j_text(request_for("-N1\n#SBATCH hetjob\n#SBATCH -N2", 40), "script"));
    assert_non_null(j_text(request_for("-N1", 41), "job.script"));
}

static void shifters_prolog_is_told_the_image(void **state)
{
    const json_t *job = j_get(request_for("--image=docker:ubuntu:24.04 --volume /a:/b", 42), "job");

    assert_true(j_includes(j_get(job, "environment"), "_SLURM_SPANK_OPTION_shifter_image=docker:ubuntu:24.04"));
    assert_true(j_includes(j_get(job, "spank_environment"), "SHIFTER_IMAGE=ubuntu:24.04"));
    assert_true(j_includes(j_get(job, "spank_environment"), "SHIFTER_VOLUME=/a:/b"));
}

RUN_TESTS(TEST(the_script_stands_beside_the_job_for_every_release_of_23_11), TEST(shifters_prolog_is_told_the_image),
          TEST(time_and_memory_mean_what_they_mean_to_sbatch), TEST(the_recorded_scripts_are_read_as_sbatch_read_them),
          TEST(an_ignored_directive_is_pointed_out), TEST(a_mistake_gets_its_line_and_the_likely_fix),
          TEST(what_sbatch_takes_literally_is_pointed_out), TEST(a_written_directive_reads_back_as_it_was),
          TEST(a_list_of_nodes_is_measured_and_not_spelled_out), TEST(only_line_ends_are_mended),
          TEST(the_needs_of_a_job_are_counted), TEST(each_version_is_sent_only_fields_that_it_reads))
