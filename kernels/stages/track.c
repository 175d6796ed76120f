#include "kernels/stages/track.h"

#include "kernels/graph/program.h"

struct track_leg *track_append(struct program *program, int64_t legs)
{
    struct stage *stage = program_append(program, STAGE_TRACK, reach_identity(), program->item.cells, true);
    if (!stage)
        return NULL;
    struct track *track = (struct track *)stage->parameters;
    track->legs = (int)legs;
    stage->flops = 100;
    return (struct track_leg *)program_table(
        program, legs * (int64_t)(sizeof(struct track_leg) / sizeof(float)), &track->table);
}
