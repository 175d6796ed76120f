#include "kernels/stages/receivers.h"

#include "kernels/design/polynomial.h"
#include "kernels/graph/program.h"

/* They also hold the scale that undoes the forward transform. */
static void fill_weights(const struct receivers *shape, struct kaiser_sinc filter, float *weights)
{
    for (int bin = 0; bin < shape->size; bin++) {
        double terms[RECEIVER_TERMS];
        for (int i = 0; i < RECEIVER_TERMS; i++)
            terms[i] =
                kaiser_sinc_gain(filter, (bin - polynomial_node(i, RECEIVER_TERMS)) / shape->size - 0.5);
        polynomial_fit(terms, RECEIVER_TERMS);
        for (int i = 0; i < RECEIVER_TERMS; i++)
            weights[i * shape->size + bin] = (float)(terms[i] / shape->spectrum.size);
    }
}

struct receiver *receivers_append(struct program *program, struct receivers shape, struct kaiser_sinc filter)
{
    assert(shape.size % 2 == 0);
    struct reach reach = {.step = 1, .per = receivers_kept(&shape), .grid = receivers_kept(&shape)};
    struct stage *stage = program_append(program, STAGE_RECEIVERS, reach,
                                         program->item.cells / shape.spectrum.count * shape.count, true);
    float *weights =
        stage ? program_table_room(program, (int64_t)RECEIVER_TERMS * shape.size, &shape.weights) : NULL;
    if (!weights)
        return NULL;
    if (!program_is_draft(program))
        fill_weights(&shape, filter, weights);
    float *list =
        program_table(program, shape.count * (int64_t)(sizeof(struct receiver) / sizeof(float)), &shape.list);
    *(struct receivers *)stage->parameters = shape;
    stage->fft_size = shape.size;
    stage->flops = (5 * log2(shape.size) + 30) * shape.size / receivers_kept(&shape);
    stage_note(stage, "inverse FFTs of %d, which each give %d items", shape.size, receivers_kept(&shape));
    return (struct receiver *)list;
}
