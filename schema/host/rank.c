#include "schema/host/rank.h"

#include <limits.h>
#include <stdlib.h>

#include "schema/units.h"

static int first_number(const char *const *names, int fallback)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        uint64_t value;

        if (text && units_parse_count(text, &value) && value <= INT_MAX)
            return (int)value;
    }
    return fallback;
}

/* Launchers nest, as torchrun does under srun, so the innermost comes first in each list. */

int host_rank(void)
{
    static const char *const names[] = {"RANK",     "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                        "PMI_RANK", "SLURM_PROCID",         NULL};

    return first_number(names, -1);
}

int host_rank_count(void)
{
    /* SLURM_NTASKS would count in a batch script too, which runs only once. */
    static const char *const names[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "SLURM_STEP_NUM_TASKS", NULL};

    return first_number(names, 1);
}
