/* What the forms for jobs and apps have in common: the choices that this person has, and a container. */
#include "server/features/submit/submit.h"

#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/mirror/associations.h"
#include "server/core/mirror/nodes.h"
#include "server/features/submit/dstack/dstack.h"
#include "server/features/submit/plan.h"
#include "server/features/submit/task.h"
#include "slurm/directives.h"
#include "slurm/shell.h"

static json_t *choices(struct ctx *c, const json_t *names, const char *chosen)
{
    json_t *list = j_array(c), *name;
    size_t i;

    json_array_foreach (names, i, name)
        j_push(list, OBJECT(c, {"name", J(name)}, {"is_chosen", J(text_equal(json_string_value(name), chosen))}));
    return list;
}

bool plan_offer_home_and_groups(struct ctx *c, struct request *r)
{
    const char *group = j_text(r->view, "group");
    struct person me;
    json_t *groups;

    if (!people_me_on_cluster(c, &me)
        || !db_rows(c,
                    "SELECT name, name = ? AS is_chosen FROM member JOIN team ON team.id = team_id"
                    " WHERE person_id = :me ORDER BY member.id",
                    IN(group ? group : input_bytes(r, "group").data), &groups))
        return false;
    json_object_update(r->view, OBJECT(c, {"groups", J(groups)}, {"home", J(me.home)},
                                       {"has_choice", J((bool)(json_array_size(groups) > 1))}));
    return true;
}

bool plan_offer(struct ctx *c, struct request *r, const char *usual_partition)
{
    const char *partition = input_bytes(r, "partition").data;
    struct cluster_choices mine;
    struct cluster_nodes nodes;

    if (!cluster_choices(c, &mine) || !cluster_nodes(c, j_join(c, mine.partitions, ","), &nodes))
        return false;
    j_set(r->view, "partitions", choices(c, mine.partitions, *partition ? partition : usual_partition));
    j_set(r->view, "gpu_types", choices(c, plan_gpu_types(c, nodes), input_bytes(r, "gpu_type").data));
    j_set(r->view, "qos", json_array_size(mine.qos) > 1 ? choices(c, mine.qos, input_bytes(r, "qos").data) : NULL);
    j_set(r->view, "reservations", choices(c, mine.reservations, input_bytes(r, "reservation").data));
    j_set(r->view, "has_containers", (bool)!text_equal(task_site.containers, "none"));
    return true;
}

bool input_image(struct request *r, const char **image)
{
    if (!input_line(r, "image", OPTIONAL, 500, image))
        return false;
    if (**image && text_equal(task_site.containers, "none"))
        return fail_field(r->c, "image", "The portal is set up for no container runtime.");
    return !(strpbrk(*image, SPACES) || **image == '-')
        || fail_field(r->c, "image", "Give one image: a path that starts with /, or a name such as ubuntu:24.04.");
}

struct container container_for(struct ctx *c, const char *image, bool has_gpus)
{
    bool is_path = *image == '/' || text_starts(image, "~/") || text_starts(image, "./");

    if (!*image)
        return (struct container){"", NULL};
    if (text_equal(task_site.containers, "pyxis"))
        return (struct container){
            CONCAT(c, directives_write(c, "container-image", is_path ? image : dstack_image_for_pyxis(c, image)),
                   "#SBATCH --container-mount-home\n"),
            NULL};

    const char *word = text_starts(image, "~/")
                         ? CONCAT(c, "~/", shell_quote(c, image + 2))
                         : shell_quote(c, is_path || strstr(image, "://") ? image : CONCAT(c, "docker://", image));
    return (struct container){"", text_format(c, "%s exec %s%s", task_site.containers, has_gpus ? "--nv " : "", word)};
}
