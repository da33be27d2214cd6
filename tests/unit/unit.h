/* What every unit test starts from: cmocka, and a fresh context in `c`. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* ours records an error */

#include "base/file.h"
#include "db/db.h"

extern struct ctx *const c;

int unit_close_context(void **state);
/* A file of the checkout, which must exist. */
struct bytes unit_file(const char *path);
/* Asserts that the call failed with these words in its message, and forgets the error. */
void assert_refused(bool ok, const char *words);

#define TEST(name) cmocka_unit_test_teardown(name, unit_close_context)
#define RUN_TESTS(...)                                                                                                 \
    int main(void)                                                                                                     \
    {                                                                                                                  \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                                               \
                                                                                                                       \
        return cmocka_run_group_tests(tests, NULL, NULL);                                                              \
    }
