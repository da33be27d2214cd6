#include "fuzz.h"

#include "server/features/jobs/gpus.h"
#include "server/features/jobs/jobs.h"

void fuzz(struct ctx *c, struct bytes input)
{
    const char *text = text_mend(c, input.data, input.size), *shown = job_log_for_display(c, text);
    json_t *gpus = gpus_read(c, text, input.size % 2, j_array(c)), *gpu;
    size_t i;

    require(!strpbrk(shown, "\033\r\b") && text_equal(job_log_for_display(c, shown), shown));
    json_array_foreach (gpus, i, gpu) {
        require(json_is_integer(j_get(gpu, "index")) && j_int(gpu, "memory_bytes") >= 0);
        require(!i || strverscmp(j_text(json_array_get(gpus, i - 1), "node"), j_text(gpu, "node")) <= 0);
    }
}
