#include "server/directory/directory.h"

bool directory_takes_passwords(void)
{
    return false;
}

bool directory_check_password(struct ctx *c, const char *username, const char *password)
{
    return fail(c, E_UNAVAILABLE, "This site has no directory.");
}
