#include "kernels/stages/spectrum.h"

#include "kernels/graph/program.h"

int spectrum_append(struct program *program, struct reach reach, struct spectrum spectrum,
                    const struct coefficients *weights)
{
    struct stage *stage =
        program_append(program, STAGE_SPECTRUM, reach, program->item.cells * spectrum.bins.count, true);
    if (!stage || (weights && program_table_of(program, weights, &spectrum.weights) < 0))
        return program->error->code;

    spectrum.length = (int)frame_size(reach);
    spectrum.weighted = weights != NULL;
    spectrum.complex_weights = weights && weights->is_complex;
    *(struct spectrum *)stage->parameters = spectrum;

    double size = spectrum.bins.size;
    stage->fft_size = spectrum.bins.size;
    stage->flops = (size * (5 * log2(size) + 10) + 6.0 * spectrum.length) / spectrum.bins.count;
    if (spectrum.anchored)
        stage_note(stage, "%d taps, filter bank of %d", spectrum.length, spectrum.bins.size);
    else
        stage_note(stage, "FFTs of %d", spectrum.bins.size);
    return 0;
}
