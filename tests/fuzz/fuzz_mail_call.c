#include "fuzz.h"

#include "slurm/mail_call.h"

void fuzz(struct ctx *c, struct bytes input)
{
    struct slurm_event event;
    json_t *call;

    if (!j_parse(c, input, &call)) {
        recover(c);
        call = slurm_mail_call(c, input.data, input.data);
    }
    if (slurm_mail_read(c, call, &event))
        require(event.kind && event.label && event.user && event.account && event.name && event.state && event.nodes);
}
