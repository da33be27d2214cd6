#include "unit.h"

static struct ctx context;
struct ctx *const c = &context;

int unit_close_context(void **state)
{
    ctx_close(c);
    context = (struct ctx){0};
    return 0;
}

struct bytes unit_file(const char *path)
{
    struct bytes content = {0};

    assert_true(file_read(c, AT_FDCWD, path, 1 << 24, &content));
    return content;
}

void assert_refused(bool ok, const char *words)
{
    const char *message = or_empty(recover(c).message);

    assert_false(ok);
    if (!strstr(message, words))
        assert_string_equal(message, words);
}
