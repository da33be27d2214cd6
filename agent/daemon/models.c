#include "agent/daemon/verb.h"

const struct module models_module = {0};
