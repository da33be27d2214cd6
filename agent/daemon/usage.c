#include "agent/daemon/verb.h"

const struct module usage_module = {0};
