#include "unit.h"

#include "slurm/rest.h"
#include "slurm/sbatch.h"

static bool describe(const char *options, struct sbatch_job *job)
{
    return sbatch_describe(c, text_format(c, "#!/bin/bash\n#SBATCH %s\ntrue\n", options), "/home/sample", job);
}

static int64_t number_for(const char *options, const char *key)
{
    struct sbatch_job job;

    assert_true(describe(options, &job));
    return slurm_number(job.description, key);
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
        assert_int_equal(number_for(minutes[i].option, "time_limit"), minutes[i].value);
    for (size_t i = 0; i < COUNT(mebibytes); i++)
        assert_int_equal(number_for(mebibytes[i].option, "memory_per_node"), mebibytes[i].value);
}

/* results.tsv records what the real sbatch made of each script. */
static void the_recorded_scripts_are_read_as_sbatch_read_them(void **state)
{
    const char *mended = "crlf.sh crlf_one_line.sh bom.sh cr_only.sh";
    const char *for_slurm_to_refuse = "time_0.sh time_UNLIMITED.sh mem_1T.sh";
    char **rows = text_split(c, text_trim(c, unit_file("tests/fixtures/sbatch/results.tsv").data), '\n');
    int count = 0;

    for (rows++; *rows; rows++, count++) {
        char **columns = text_split(c, *rows, '\t');
        struct bytes script = unit_file(text_format(c, "tests/fixtures/sbatch/%s", columns[0]));
        struct sbatch_job job = {0};
        bool is_read = text_is_utf8(script.data, script.size) && sbatch_describe(c, script.data, "/home/sample", &job);
        const char *cause = or_empty(recover(c).message), *name = strstr(columns[2], "JobName=");

        if (text_has_word(mended, columns[0]) || text_has_word(for_slurm_to_refuse, columns[0])) {
            assert_true(is_read);
        } else if (text_equal(columns[1], "no")) {
            assert_string_equal(is_read ? columns[0] : "refused", "refused");
        } else if (!is_read) {
            assert_string_equal(strstr(cause, "not supported") ? "named" : cause, "named");
        } else {
            assert_true(!name || text_starts(name + strlen("JobName="), j_text(job.description, "name")));
            assert_int_equal(j_int(job.description, "minimum_nodes") == 2
                                 && j_int(job.description, "maximum_nodes") == 2,
                             strstr(columns[2], "NumNodes=2-2 NumCPUs") != NULL);
        }
    }
    assert_int_equal(count, 112);
}

static void an_ignored_directive_is_pointed_out(void **state)
{
    struct sbatch_job job;

    assert_true(sbatch_describe(c, "#!/bin/sh\n  #SBATCH -N2\n# SBATCH -N2\n##SBATCH -N2\nset -e\n#SBATCH -N2\n",
                                "/home/sample", &job));
    assert_null(j_get(job.description, "minimum_nodes"));
    assert_string_equal(j_join(c, job.warnings, " "),
                        "Line 2 has no effect, because it is indented. "
                        "Line 3 has no effect, because it does not start with exactly #SBATCH. "
                        "Line 6 has no effect, because it comes after the first command.");
}

RUN_TESTS(TEST(time_and_memory_mean_what_they_mean_to_sbatch), TEST(the_recorded_scripts_are_read_as_sbatch_read_them),
          TEST(an_ignored_directive_is_pointed_out))
