#include "fuzz.h"

#include "agent/file_name.h"
#include "server/core/accounts/people.h"
#include "server/features/files/paths.h"

bool people_me_on_cluster(struct ctx *c, struct person *me)
{
    *me = (struct person){.home = "/home/sample"};
    return true;
}

void fuzz(struct ctx *c, struct bytes input)
{
    const char *encoded = file_name_encode(c, input.data), *path, *again;

    require(text_is_utf8(encoded, strlen(encoded)));
    require(text_equal(file_name_decode(c, encoded), input.data));
    require(text_equal(file_name_decode(c, file_name_for_page(c, encoded)), input.data));
    if (!path_resolve(c, input, "path", &path))
        return;

    const char *closed = CONCAT(c, file_name_decode(c, path), "/");
    require(*closed == '/' && !strstr(closed, "/../") && !strstr(closed, "/./"));
    require(path_resolve(c, bytes_of(path), "path", &again) && text_equal(again, path));
}
