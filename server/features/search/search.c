/* One box that finds a job, a node, a person, a group or a page. Each is looked for among what the actor may see. */
#include "base/clock.h"
#include "db/db.h"
#include "server/core/http/router.h"
#include "server/core/http/visitor.h"
#include "server/core/portal/feature.h"
#include "server/features/jobs/jobs.h"

#include <sys/param.h>

enum { SHOWN = 10 };

/* Those that the sidebar lacks, and other words for those that it has. */
static const struct {
    const char *path, *title, *words;
} other_pages[] = {
    {"/jobs/new", "New job", "submit sbatch"},
    {"/jobs/templates", "Job templates", ""},
    {"/jobs/limits", "My limits", "qos partitions"},
    {"/apps", "Apps", "terminal shell jupyter notebook tensorboard vs code ray"},
    {"/storage", "Storage", "quota shared folders"},
    {"/cluster/reservations", "Reservations", "reserve"},
    {"/cluster/maintenance", "Plan maintenance", "downtime"},
    {"/node-checks", "Node checks", "nccl health"},
    {"/fairshare/boost", "Ask for a boost", "priority deadline"},
    {"/usage/efficiency", "Efficiency", ""},
    {"/usage/waste", "Waste", "idle gpus"},
    {"/usage/statement", "Monthly statement", "bill cost grant"},
    {"/usage/queue", "Group's queue", "caps"},
    {"/account", "Account", "password email second factor"},
    {"/login-check", "Check my SSH login", ""},
    {"/mailings", "Email people", "mailings"},
};

static json_t *find_pages(struct ctx *c, struct request *r, const char *text)
{
    json_t *titles = j_object(c), *pages = j_array(c), *title;
    const char *path;

    for (const struct route *const *route = router_routes(); *route; route++)
        if ((*route)->menu && visitor_may_open(r, *route) && text_contains_folded((*route)->menu, text))
            j_set(titles, (*route)->pattern, (*route)->menu);
    for (size_t i = 0; i < COUNT(other_pages); i++) {
        const struct route *route = router_page(other_pages[i].path);

        if (route && visitor_may_open(r, route)
            && text_contains_folded(CONCAT(c, other_pages[i].title, " ", other_pages[i].words), text))
            j_set(titles, other_pages[i].path, other_pages[i].title);
    }
    json_object_foreach (titles, path, title)
        j_push(pages, OBJECT(c, {"path", J(path)}, {"title", J(title)}));
    return pages;
}

/* An id finds its job at any age. */
static bool find_jobs(struct ctx *c, const char *text, struct table *rows)
{
    struct jobs jobs = {NEW(c, struct job, 1), 1};

    if (!job_find(c, text, jobs.items)
        && (!recover_from(c, E_NOT_FOUND)
            || !jobs_list(c, &(struct job_filter){.search = text, .before = INT64_MAX}, &jobs)))
        return false;
    jobs.count = MIN(jobs.count, SHOWN);
    return jobs_to_table(c, jobs, false, rows);
}

static bool search(struct ctx *c, struct request *r)
{
    json_t *nodes, *people, *groups;
    struct table jobs;
    const char *text;

    if (!input_line(r, "find", OPTIONAL, 200, &text))
        return false;
    if (!*text)
        return show_page(c, r);
    /* A person's page is for admins. Others find those in their own groups, and the group's page. */
    if (!find_jobs(c, text, &jobs)
        || !db_rows(c,
                    "SELECT name, node_json ->> 'state' AS state FROM seen_node WHERE has_text(name, :text)"
                    " ORDER BY name <> :text, position LIMIT :shown",
                    IN(text, SHOWN, NAMED(named, "")), &nodes)
        || !db_rows(c,
                    "SELECT username, full_name, (SELECT min(name) FROM member JOIN team ON team.id = team_id"
                    " WHERE person_id = person.id AND team_id IN my_team) AS shared FROM current_person person"
                    " WHERE has_text(username || ' ' || full_name || iif(:admin, ' ' || email, ''), :text)"
                    " AND (:admin OR shared IS NOT NULL) ORDER BY username <> :text, username LIMIT :shown",
                    IN(text, SHOWN), &people)
        || !db_rows(
            c,
            "SELECT name FROM team WHERE has_text(name, :text) AND (:admin OR id IN my_team) ORDER BY name LIMIT :shown",
            IN(text, SHOWN), &groups))
        return false;
    json_t *pages = find_pages(c, r, text);
    bool has_places =
        json_array_size(nodes) || json_array_size(people) || json_array_size(groups) || json_array_size(pages);
    return reply_rows(r, jobs,
                      OBJECT(c, {"text", J(text)}, {"has_places", J(has_places)}, {"nodes", J(nodes)},
                             {"people", J(people)}, {"groups", J(groups)}, {"pages", J(pages)}));
}

static const struct route routes[] = {
    {GET, "/search", SIGNED_IN, search, "search/index", .searches_by = "find", .is_page_only = true},
    {0},
};

const struct feature search_feature = {.routes = routes};
