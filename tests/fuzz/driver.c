#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ctx c = {0};

    fuzz(&c, (struct bytes){text_from(&c, (const char *)data, size), size});
    require(!c.error.code || *c.error.message);
    ctx_close(&c);
    return 0;
}
