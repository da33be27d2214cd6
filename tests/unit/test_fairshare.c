#include "unit.h"

#include "base/clock.h"
#include "server/features/fairshare/decay.h"
#include "slurm/priority.h"
#include "slurm/shares.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) <= 1e-6 * (1 + fabs((double)(expected))))

static bool describe(struct ctx *step, const struct share *share, void *lines)
{
    j_set((json_t *)lines, text_format(step, "%s/%s", share->account, share->user),
          text_format(step, "%s %" PRId64 " %.6f %" PRId64 " %.6f %.6f %.6f %.6f %s", share->parent, share->shares,
                      share->normalized_shares, share->raw_usage, share->normalized_usage, share->effective_usage,
                      share->factor, share->level, j_dump(step, share->budgets)));
    return true;
}

/* In pieces of a few bytes, so that every word is split somewhere. */
static bool read_shares(struct bytes reply, json_t **lines)
{
    struct share_reader *reader = share_reader_new(c, describe, *lines = j_object(c));
    struct sink sink = share_reader_sink(reader);

    for (size_t done = 0; done < reply.size; done += 7)
        if (!sink.write(c, sink.state,
                        (struct bytes){reply.data + done, done + 7 > reply.size ? reply.size - done : 7}))
            return false;
    return share_reader_finish(c, reader);
}

static void assert_line(const json_t *lines, const char *key, const char *expected)
{
    assert_string_equal(or_empty(j_key_text(lines, key)), expected);
}

static void shares_read_alike_in_every_version_of_the_api(void **state)
{
    static const char *const versions[][2] = {{"24.11", "40 41 42"}, {"26.05", "42 43 44 45"}};
    static const char *const bio[] = {"root 100 0.495050 3519 0.538229 0.538229 nan 0.919774 []",
                                      "root 100 0.495050 3431 0.801687 0.801687 nan 0.617510 []"};
    json_t *lines;

    for (size_t i = 0; i < COUNT(versions); i++) {
        for (char **version = text_split(c, versions[i][1], ' '); *version; version++) {
            assert_true(read_shares(
                unit_file(text_format(c, "tests/fixtures/slurm/%s/v0.0.%s/shares.200.json", versions[i][0], *version)),
                &lines));
            assert_int_equal(json_object_size(lines), 8);
            assert_line(lines, "bio/", bio[i]);
            assert_line(lines, "physics/bob", " 1 0.500000 0 0.000000 0.000000 0.600000 inf []");
            assert_true(text_starts(j_key_text(lines, "root/"), " -1 0.000000 "));
        }
    }
}

static void sshares_indent_gives_each_accounts_parent(void **state)
{
    json_t *lines;

    assert_true(read_shares(bytes_of("root||||0.000000|90||1.000000||||cpu=1\n"
                                     " science|||3|0.750000|90|1.000000|1.000000||0.750000||cpu=1\n"
                                     "  optics|||parent|0.750000|90|1.000000|1.000000|||gres/gpu=600|"
                                     "gres/gpu:a100=9,gres/gpu=2\n"
                                     "   optics|kim|gpu|1|1.000000|90|1.000000|1.000000|0.500000|1.000000||cpu=1\n"
                                     " arts|||1|0.250000|0|0.000000|0.000000||inf||cpu=0\n"),
                            &lines));
    assert_line(lines, "optics/",
                "science -2 0.750000 90 1.000000 1.000000 nan nan "
                "[{\"tres\":\"gres/gpu\",\"limit_minutes\":600,\"used_seconds\":120.0}]");
    assert_line(lines, "optics/kim", " 1 1.000000 90 1.000000 1.000000 0.500000 1.000000 []");
    assert_line(lines, "arts/", "root 1 0.250000 0 0.000000 0.000000 nan inf []");
}

static void a_list_of_shares_that_is_not_whole_is_refused(void **state)
{
    struct bytes whole = unit_file("tests/fixtures/slurm/24.11/v0.0.42/shares.200.json");
    json_t *lines;

    assert_refused(read_shares((struct bytes){whole.data, whole.size / 2}, &lines), "cut short");
    assert_refused(read_shares(bytes_of(""), &lines), "empty");
    assert_refused(read_shares(bytes_of("root||||0.0"), &lines), "cut short");
    assert_refused(read_shares(bytes_of("sshare: error\n"), &lines), "not understood");
}

static const char *settings_in(json_t *config)
{
    json_t *settings;

    assert_true(slurm_read_priority(c, config, &settings));
    return text_format(c, "%s %" PRId64 " %" PRId64 " %s %" PRId64 " %s", j_text(settings, "algorithm"),
                       j_int(settings, "half_life_seconds"), j_int(settings, "calc_period_seconds"),
                       j_text(settings, "reset_period"), j_int(settings, "dampening"), j_text(settings, "billing"));
}

static void settings_are_read_from_scontrol_and_from_rest(void **state)
{
    static const char printed[] =
        "FairShareDampeningFactor = 3\nPriorityDecayHalfLife   = 1-02:03:00\n"
        "PriorityCalcPeriod      = 00:05:00\nPriorityFlags           = NO_FAIR_TREE,MAX_TRES\n"
        "PriorityType            = priority/multifactor\nPriorityUsageResetPeriod = MONTHLY\n"
        "PriorityWeightFairShare = 10\n";
    json_t *rest, *settings;

    assert_string_equal(settings_in(slurm_config_from_text(c, printed)), "classic 93780 300 monthly 3 max");
    assert_string_equal(settings_in(slurm_config_from_text(c, "PriorityType = priority/basic")), "off 0 0 none 1 sum");
    assert_true(j_parse(c,
                        bytes_of("{\"PriorityType\": \"priority/multifactor\", \"PriorityFlags\": [\"FAIR_TREE\"],"
                                 "\"PriorityDecayHalfLife\": \"7-00:00:00\", \"PriorityCalcPeriod\": \"00:01:00\","
                                 "\"PriorityUsageResetPeriod\": [\"NONE\"], \"PriorityWeightFairshare\": 5}"),
                        &rest));
    assert_string_equal(settings_in(rest), "fair_tree 604800 60 none 1 sum");
    j_set(rest, "PriorityWeightFairshare", 0);
    assert_string_equal(settings_in(rest), "off 604800 60 none 1 sum");
    j_set(rest, "PriorityDecayHalfLife", "INVALID");
    assert_refused(slurm_read_priority(c, rest, &settings), "length of time");
    assert_refused(slurm_read_priority(c, NULL, &settings), "no PriorityType");
}

static void a_job_is_charged_by_its_partitions_weights(void **state)
{
    struct tres job = {.cpus = 16, .nodes = 2, .memory_bytes = INT64_C(64) << 30, .gpus = 4};
    json_t *types;

    assert_true(
        j_parse(c, bytes_of("[{\"type\": \"a100\", \"total\": 24}, {\"type\": \"h100\", \"total\": 8}]"), &types));
    assert_near(slurm_billing_rate(c, "", "sum", job, types), 16);
    assert_near(slurm_billing_rate(c, "CPU=0.5,Mem=0.25G,GRES/gpu=3,Node=1", "sum", job, types), 8 + 16 + 12 + 2);
    assert_near(slurm_billing_rate(c, "CPU=0.5,Mem=0.25G,GRES/gpu=3", "max", job, types), 16);
    assert_near(slurm_billing_rate(c, "CPU=0.5,Mem=0.25G,GRES/gpu=3", "max_gres", job, types), 16 + 12);
    assert_near(slurm_billing_rate(c, "GRES/gpu:a100=1,GRES/gpu:H100=5,License/x=9", "sum", job, types), 3 + 5);
}

/* Each period, Slurm fades the old usage and the period's new usage alike. */
static void the_forecast_follows_slurms_own_steps(void **state)
{
    struct decay decay = decay_of(180, 60);
    double fade = pow(1 - 0.693 / 180, 60), usage = 1000;

    for (int step = 1; step <= 20; step++) {
        usage = (usage + 5 * 60) * fade;
        assert_near(usage_after(decay, (struct pace){1000, 5}, step * 60.0), usage);
    }
    assert_near(usage_after(decay_of(0, 60), (struct pace){1000, 5}, 100), 1500);
}

static void a_group_is_back_at_its_share_only_if_it_runs_less_than_that(void **state)
{
    for (int64_t half_life = 0; half_life <= 7 * DAY; half_life += 7 * DAY) {
        struct decay decay = decay_of(half_life, 300);
        struct pace group = {6e7, 20}, cluster = {1e8, 200};
        double seconds = seconds_until_part(decay, group, cluster, 0.25);

        assert_near(usage_after(decay, group, seconds) / usage_after(decay, cluster, seconds), 0.25);
        assert_true(seconds_until_part(decay, (struct pace){6e7, 0}, (struct pace){1e8, 180}, 0.25) < seconds);
        assert_true(seconds_until_part(decay, (struct pace){6e7, 60}, cluster, 0.25) == NEVER);
        assert_true(seconds_until_part(decay, (struct pace){6e7, 0}, (struct pace){1e8, 0}, 0.25) == NEVER);
    }
}

static void a_budget_runs_out_only_if_use_outruns_decay(void **state)
{
    struct decay decay = decay_of(7 * DAY, 300);
    struct pace pace = {1e6, 16};

    assert_near(usage_after(decay, pace, seconds_until_usage(decay, pace, 1e7)), 1e7);
    assert_true(seconds_until_usage(decay, pace, 2e7) == NEVER);
    assert_true(seconds_until_usage(decay, pace, 1e6) == 0);
    assert_near(seconds_until_usage(decay_of(0, 300), pace, 17e6), 1e6);
    assert_true(seconds_until_usage(decay_of(0, 300), (struct pace){1, 0}, 2) == NEVER);
}

static void usage_is_cleared_at_the_start_of_the_next_period(void **state)
{
    static const char *const cases[][2] = {{"daily", "2030-05-16"},
                                           {"weekly", "2030-05-19"},
                                           {"monthly", "2030-06-01"},
                                           {"quarterly", "2030-07-01"},
                                           {"yearly", "2031-01-01"}};
    int64_t wednesday;

    assert_int_equal(setenv("TZ", "UTC", 1), 0);
    tzset();
    assert_true(clock_parse("2030-05-15T10:00:00Z", &wednesday));
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(clock_rfc3339(c, next_reset(cases[i][0], wednesday)),
                            text_format(c, "%sT00:00:00Z", cases[i][1]));
    assert_int_equal(next_reset("none", wednesday), 0);
}

RUN_TESTS(TEST(shares_read_alike_in_every_version_of_the_api), TEST(sshares_indent_gives_each_accounts_parent),
          TEST(a_list_of_shares_that_is_not_whole_is_refused), TEST(settings_are_read_from_scontrol_and_from_rest),
          TEST(a_job_is_charged_by_its_partitions_weights), TEST(the_forecast_follows_slurms_own_steps),
          TEST(a_group_is_back_at_its_share_only_if_it_runs_less_than_that),
          TEST(a_budget_runs_out_only_if_use_outruns_decay), TEST(usage_is_cleared_at_the_start_of_the_next_period))
