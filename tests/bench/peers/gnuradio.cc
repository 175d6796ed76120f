/* GNU Radio's own blocks. They are called directly, which spares them the scheduler's threads and the copies
 * of a source and a sink. */
#include <gnuradio/analog/quadrature_demod_cf.h>
#include <gnuradio/blocks/interleaved_short_to_complex.h>
#include <gnuradio/blocks/rotator.h>
#include <gnuradio/filter/fft_filter_ccf.h>
#include <gnuradio/filter/fir_filter_blk.h>
#include <gnuradio/filter/freq_xlating_fir_filter.h>

#include "peers.h"

using namespace gr::filter;

/* A block's input starts with its history. One that has just taken new taps does no work in that call. */
template <class In, class Out>
static Step step_of(std::shared_ptr<gr::sync_block> block, int decimation = 1)
{
    int history = block->history() - 1;
    auto run = [=](In *in, Out *out, int count) {
        gr_vector_const_void_star inputs = {in - history};
        gr_vector_void_star outputs = {out};
        while (block->work(count, inputs, outputs) == 0)
            ;
    };
    return make_step<In, Out>(run, decimation, history, block->output_multiple());
}

static Step unpack(const Workload &workload)
{
    if (workload.name == "fm")
        return plain_unpack<uint8_t>();
    return step_of<int16_t[2], cf32>(gr::blocks::interleaved_short_to_complex::make(true, false, 32768));
}

/* What the block rotator_cc holds. The block itself needs a flowgraph, for its tags. */
static Step rotate(double radians)
{
    gr::blocks::rotator rotator;
    rotator.set_phase_incr(cf32(std::polar(1.0, radians)));
    return make_step<cf32, cf32>(
        [=](cf32 *in, cf32 *out, int count) mutable { rotator.rotateN(out, in, count); });
}

std::vector<Way> gnuradio_ways(const Workload &w)
{
    Step direct = step_of<cf32, cf32>(fir_filter_ccf::make(w.factor, w.taps), w.factor);
    Step by_fft = step_of<cf32, cf32>(fft_filter_ccf::make(w.factor, w.taps), w.factor);
    if (w.name == "fir")
        return {{"GNU Radio", "fir_filter", {direct}}, {"GNU Radio", "fft_filter", {by_fft}}};

    Step translate = step_of<cf32, cf32>(
        freq_xlating_fir_filter_ccf::make(w.factor, w.taps, -w.radians, 2 * M_PI), w.factor);
    std::vector<Way> ways = {{"GNU Radio", "rotator, fir_filter", {unpack(w), rotate(w.radians), direct}},
                             {"GNU Radio", "rotator, fft_filter", {unpack(w), rotate(w.radians), by_fft}},
                             {"GNU Radio", "freq_xlating_fir_filter", {unpack(w), translate}}};
    if (w.name == "fm") {
        for (Way &way : ways) {
            way.steps.push_back(step_of<cf32, float>(gr::analog::quadrature_demod_cf::make(1)));
            way.steps.push_back(
                step_of<float, float>(fir_filter_fff::make(w.audio_factor, w.audio_taps), w.audio_factor));
        }
    }
    return ways;
}
