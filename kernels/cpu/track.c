#include "kernels/stages/track.h"
#include "kernels/cpu/cpu.h"

int track_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    const struct track_leg *legs = track_legs(call);
    int count = track_of(call->stage)->legs, parts = format_parts(call->stage->in.format);
    const float *in = call->in;
    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        int leg = track_find_leg(legs, count, call->out_range.first);
        for (int64_t n = call->out_range.first; n < call->out_range.end; n++) {
            while (leg + 1 < count && legs[leg + 1].start <= (double)n)
                leg++;
            float sine, cosine;
            sincosf(2 * (float)M_PI * track_phase(&legs[leg], n), &sine, &cosine);
            for (int64_t cell = 0; cell < call->stage->in.cells; cell++, in += parts) {
                float re = in[0], im = parts == 2 ? in[1] : 0;
                *out++ = re * cosine - im * sine;
                *out++ = re * sine + im * cosine;
            }
        }
    }
    return 0;
}
