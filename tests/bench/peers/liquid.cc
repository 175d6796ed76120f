#include <memory>

#include "peers.h" /* first, so that liquid's complex numbers are those of C++ */

#include <liquid/liquid.h>

template <class Object, class Destroy>
static auto own(Object *object, Destroy destroy)
{
    return std::shared_ptr<Object>(object, destroy);
}

static Step fft_filter(Taps taps, int block)
{
    auto filter = own(fftfilt_crcf_create(taps.data(), taps.size(), block), fftfilt_crcf_destroy);
    auto run = [=](cf32 *in, cf32 *out, int count) {
        for (int i = 0; i < count; i += block)
            fftfilt_crcf_execute(filter.get(), in + i, out + i);
    };
    return make_step<cf32, cf32>(run, 1, 0, block);
}

static Step keep_one_in(int factor)
{
    auto run = [=](cf32 *in, cf32 *out, int count) {
        for (int m = 0; m < count; m++)
            out[m] = in[m * factor];
    };
    return make_step<cf32, cf32>(run, factor);
}

static Step mix(double radians)
{
    auto nco = own(nco_crcf_create(LIQUID_NCO), nco_crcf_destroy);
    nco_crcf_set_frequency(nco.get(), radians);
    return make_step<cf32, cf32>(
        [=](cf32 *in, cf32 *out, int count) { nco_crcf_mix_block_up(nco.get(), in, out, count); });
}

static Step decimate(Taps taps, int factor)
{
    auto filter = own(firdecim_crcf_create(factor, taps.data(), taps.size()), firdecim_crcf_destroy);
    return make_step<cf32, cf32>(
        [=](cf32 *in, cf32 *out, int count) { firdecim_crcf_execute_block(filter.get(), in, count, out); },
        factor);
}

static Step demodulate()
{
    auto demodulator = own(freqdem_create(1 / (2 * M_PI)), freqdem_destroy);
    return make_step<cf32, float>([=](cf32 *in, float *out, int count) {
        freqdem_demodulate_block(demodulator.get(), in, count, out);
    });
}

static Step decimate_audio(Taps taps, int factor)
{
    auto filter = own(firdecim_rrrf_create(factor, taps.data(), taps.size()), firdecim_rrrf_destroy);
    return make_step<float, float>(
        [=](float *in, float *out, int count) { firdecim_rrrf_execute_block(filter.get(), in, count, out); },
        factor);
}

std::vector<Way> liquid_ways(const Workload &w)
{
    std::vector<Way> ways;
    if (w.name == "fir") {
        for (int block : {256, 512, 1024})
            ways.push_back(
                {"liquid-dsp", "fftfilt of " + std::to_string(block), {fft_filter(w.taps, block)}});
        return ways;
    }
    Step unpack = w.name == "fm" ? plain_unpack<uint8_t>() : plain_unpack<int16_t>();
    ways.push_back({"liquid-dsp", "nco, firdecim", {unpack, mix(w.radians), decimate(w.taps, w.factor)}});
    ways.push_back({"liquid-dsp",
                    "nco, fftfilt",
                    {unpack, mix(w.radians), fft_filter(w.taps, 512), keep_one_in(w.factor)}});
    if (w.name == "fm") {
        for (Way &way : ways) {
            way.steps.push_back(demodulate());
            way.steps.push_back(decimate_audio(w.audio_taps, w.audio_factor));
        }
    }
    return ways;
}
