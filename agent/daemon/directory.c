#include "agent/daemon/verb.h"

const struct module directory_module = {0};
