#include "agent/daemon/verb.h"

const struct module shares_module = {0};
