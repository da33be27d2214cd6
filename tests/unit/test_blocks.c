#include "unit.h"

#include "slurm/blocks.h"

static const char printed[] = "here|physics|||5||||||\n"
                              "here|physics|kim||||2||gres/gpu=1,node=2048||\n"
                              "there|physics|||7||||||\n"
                              "there|physics|kim||||||||\n";

static void an_account_of_the_same_name_on_another_cluster_is_left_out(void **state)
{
    json_t *found;

    assert_true(slurm_job_limits_from_text(c, printed, NULL, "here", &found));
    assert_int_equal(json_array_size(found), 1);
    assert_string_equal(j_text(json_array_get(found, 0), "cluster"), "here");
    assert_int_equal(j_int(json_array_get(found, 0), "limits.GrpJobs"), 5);
}

static void a_person_is_found_on_this_cluster_alone(void **state)
{
    json_t *found;

    assert_true(slurm_job_limits_from_text(c, printed, "kim", "here", &found));
    assert_int_equal(json_array_size(found), 1);
    assert_int_equal(j_int(json_array_get(found, 0), "limits.MaxJobs"), 2);
    assert_int_equal(j_int(json_array_get(found, 0), "limits.GrpTRES=node"), 2048);
    assert_int_equal(j_int(json_array_get(found, 0), "limits.GrpTRES=cpu"), -1);
}

RUN_TESTS(TEST(an_account_of_the_same_name_on_another_cluster_is_left_out),
          TEST(a_person_is_found_on_this_cluster_alone))
