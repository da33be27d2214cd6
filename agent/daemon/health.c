#include "agent/daemon/verb.h"

const struct module health_module = {0};
