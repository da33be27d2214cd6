#include "fuzz.h"

#include "server/features/sweeps/grid.h"
#include "server/features/sweeps/results.h"
#include "server/features/sweeps/script.h"

static void try_grid(struct ctx *c, json_t *grid)
{
    const char *plain = "#!/bin/sh\n#SBATCH --gpus=1\ntrue\n";
    int64_t count = grid_task_count(grid);

    require(count >= 1 && count <= MOST_TASKS);
    require(json_object_size(grid_values(c, grid, count - 1)) == json_object_size(grid));
    require(text_equal(sweep_script_remove_grid(c, sweep_script_add_grid(c, plain, grid, 0, "/home")), plain));
    require(*grid_to_text(c, grid));
}

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *numbers, *given, *grid;

    if (results_read(c, input, &numbers))
        require(json_object_size(numbers) <= MOST_NUMBERS && *j_dump(c, numbers));
    if (grid_from_text(c, input.data, &grid))
        try_grid(c, grid);
    if (j_parse(c, input, &given) && grid_from_json(c, given, &grid))
        try_grid(c, grid);
    require(sweep_script_for_shell(c, input.data));
}
