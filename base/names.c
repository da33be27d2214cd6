#include "base/names.h"

#include "base/text.h"

bool name_is_valid(const char *name)
{
    return text_only(name, LOWER DIGITS "-_", 32) && strchr(LOWER, name[0]) && name[1];
}
