#include "agent/daemon/verb.h"

const struct module storage_module = {0};
