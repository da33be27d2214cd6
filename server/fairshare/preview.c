#include "server/fairshare/fairshare.h"

bool fairshare_preview(struct ctx *c, const struct plan *plan, json_t *preview)
{
    return true;
}
