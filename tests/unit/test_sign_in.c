#include "unit.h"

#include "server/core/accounts/password.h"
#include "server/features/sign_in/factor.h"
#include "server/features/sign_in/totp.h"
#include "server/features/slack/slack.h"

#define SECRET "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ" /* "12345678901234567890" */
#define PORTAL_PASSWORD "a sample pass phrase"
#define DIRECTORY_PASSWORD "the directory's own"

enum { IMPORTED = 1, HAS_BOTH, PORTAL_ONLY };

static bool is_directory_up;
static int binds;

/* The codes are those of `oathtool --totp --base32 --now=@TIME`. */
static void a_code_counts_for_its_half_minute_and_those_beside_it(void **state)
{
    assert_true(totp_start(c));
    assert_int_equal(totp_step_of(c, SECRET, "005924", 1234567890), 41152263);
    assert_int_equal(totp_step_of(c, SECRET, "005924", 1234567890 - 30), 41152263);
    assert_int_equal(totp_step_of(c, SECRET, "005924", 1234567890 + 59), 41152263);
    assert_int_equal(totp_step_of(c, SECRET, "005924", 1234567890 - 31), 0);
    assert_int_equal(totp_step_of(c, SECRET, "005924", 1234567890 + 60), 0);
    assert_int_equal(totp_step_of(c, SECRET, "353130", 20000000000), 666666666);
    for (const char *const *code = (const char *[]){"", "5924", "9005924", "89005924", "00592a", NULL}; *code; code++)
        assert_int_equal(totp_step_of(c, SECRET, *code, 1234567890), 0);
}

static void a_sites_name_cannot_break_the_apps_address(void **state)
{
    assert_string_equal(totp_address(c, "KEY", "R&D:GPU", "kim"),
                        "otpauth://totp/R%26D%20GPU:kim?secret=KEY&issuer=R%26D%20GPU");
}

static bool pretend_to_bind(struct ctx *inner, const char *username, const char *password)
{
    binds++;
    return (is_directory_up || fail(inner, E_UNAVAILABLE, "No answer."))
        && (text_equal(password, DIRECTORY_PASSWORD) || fail(inner, E_UNAUTHENTICATED, "Wrong."));
}

static void open_site(void)
{
    const char *hash;

    assert_true(
        db_open(c, ":memory:", true) && db_migrate(c, ":memory:", db_migrations, false)
        && password_hash(c, PORTAL_PASSWORD, &hash)
        && db_run(c,
                  "INSERT INTO person (username, email, home, password_hash, full_name, state, created_at) VALUES"
                  " ('a', 'a', '/a', NULL, '', 'active', 0), ('b', 'b', '/b', :hash, '', 'active', 0),"
                  " ('c', 'c', NULL, :hash, '', 'active', 0)",
                  IN(hash)));
    password_ask_directory = pretend_to_bind;
    is_directory_up = true;
    binds = 0;
}

static void the_directory_is_asked_only_about_people_on_the_cluster(void **state)
{
    const char *method;

    open_site();
    assert_refused(password_try(c, "c", PORTAL_ONLY, DIRECTORY_PASSWORD, &method), "do not match");
    assert_refused(password_try(c, "nobody", 0, DIRECTORY_PASSWORD, &method), "do not match");
    assert_true(password_try(c, "b", HAS_BOTH, PORTAL_PASSWORD, &method));
    assert_string_equal(method, "password");
    assert_int_equal(binds, 0);
    assert_true(password_try(c, "b", HAS_BOTH, DIRECTORY_PASSWORD, &method));
    assert_true(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method));
    assert_string_equal(method, "directory");
    password_ask_directory = NULL;
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "do not match");
}

static void guesses_stop_reaching_the_directory_after_ten(void **state)
{
    const char *method;

    open_site();
    for (int i = 0; i < 10; i++)
        assert_refused(password_try(c, "a", IMPORTED, "a wrong one", &method), "do not match");
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "too many tries");
    assert_int_equal(binds, 10);
}

static void without_the_directory_portal_passwords_still_work(void **state)
{
    const char *method;

    open_site();
    is_directory_up = false;
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "cannot check your password");
    assert_true(password_try(c, "b", HAS_BOTH, PORTAL_PASSWORD, &method));
    is_directory_up = true;
    assert_true(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method));
}

static void a_try_during_an_outage_counts_only_if_it_tested_a_portal_password(void **state)
{
    const char *method;

    open_site();
    assert_refused(password_try(c, "a", IMPORTED, "a wrong one", &method), "do not match");
    assert_refused(password_try(c, "b", HAS_BOTH, "a wrong one", &method), "do not match");
    assert_true(db_script(c, "UPDATE throttle SET count = 9"));
    is_directory_up = false;
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "cannot check your password");
    assert_refused(password_try(c, "b", HAS_BOTH, "a wrong one", &method), "cannot check your password");
    is_directory_up = true;
    assert_true(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method));
    assert_refused(password_try(c, "b", HAS_BOTH, PORTAL_PASSWORD, &method), "too many tries");
}

static void an_admin_who_owes_a_second_factor_is_no_admin_in_slack(void **state)
{
    open_site();
    assert_true(db_script(c, "UPDATE person SET is_admin = 1;"
                             "INSERT INTO slack_link (person_id, member_id, created_at) VALUES (1, 'U0SAMPLE', 0)"));
    admins_need_second_factor = true;
    assert_true(slack_act_as(c, "U0SAMPLE") && !c->actor.is_admin);
    assert_true(db_script(c, "INSERT INTO second_factor VALUES (1, '" SECRET "', 0, 0)"));
    assert_true(slack_act_as(c, "U0SAMPLE") && c->actor.is_admin);
}

/* The linker sends the portal's calls of clock_monotonic_ms here. */
int64_t pretend_clock_ms(void) __asm__("__wrap_clock_monotonic_ms");
static int64_t now_ms;

int64_t pretend_clock_ms(void)
{
    return now_ms;
}

static bool hang(struct ctx *inner, const char *username, const char *password)
{
    now_ms += 2050;
    return fail(inner, E_UNAVAILABLE, "Timed out.");
}

static void a_directory_that_hangs_is_left_alone_for_a_while(void **state)
{
    const char *method;

    open_site();
    password_ask_directory = hang;
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "cannot check your password");
    password_ask_directory = pretend_to_bind;
    assert_refused(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method), "cannot check your password");
    assert_int_equal(binds, 0);
    now_ms += 15000;
    assert_true(password_try(c, "a", IMPORTED, DIRECTORY_PASSWORD, &method));
}

RUN_TESTS(TEST(a_code_counts_for_its_half_minute_and_those_beside_it), TEST(a_sites_name_cannot_break_the_apps_address),
          TEST(the_directory_is_asked_only_about_people_on_the_cluster),
          TEST(guesses_stop_reaching_the_directory_after_ten), TEST(without_the_directory_portal_passwords_still_work),
          TEST(a_try_during_an_outage_counts_only_if_it_tested_a_portal_password),
          TEST(an_admin_who_owes_a_second_factor_is_no_admin_in_slack),
          TEST(a_directory_that_hangs_is_left_alone_for_a_while))
