/* VOLK has no FFT, so its filters are dot products. */
#include <volk/volk.h>
#include <volk/volk_alloc.hh>

#include "peers.h"

static Step unpack(const Workload &workload)
{
    if (workload.name == "fm")
        return plain_unpack<uint8_t>();
    return make_step<int16_t[2], cf32>([](int16_t(*in)[2], cf32 *out, int count) {
        volk_16i_s32f_convert_32f((float *)out, *in, 32768, 2 * count);
    });
}

static Step rotate(double radians)
{
    cf32 turn(std::polar(1.0, radians));
    return make_step<cf32, cf32>([turn, phase = cf32(1)](cf32 *in, cf32 *out, int count) mutable {
#if VOLK_VERSION >= 030100
        volk_32fc_s32fc_x2_rotator2_32fc(out, in, &turn, &phase, count);
#else
        volk_32fc_s32fc_x2_rotator_32fc(out, in, turn, &phase, count);
#endif
    });
}

/* The taps are reversed, and filled with zeros to a multiple of `padding`, which spares the kernel its scalar
 * tail. */
template <class Sample, class Tap, class Dot>
static Step decimate(Dot &dot, const std::vector<Tap> &taps, int factor, int padding)
{
    volk::vector<Tap> reversed(taps.rbegin(), taps.rend());
    reversed.insert(reversed.begin(), (padding - taps.size() % padding) % padding, 0);
    int history = reversed.size() - 1;
    auto run = [=, &dot](Sample *in, Sample *out, int count) {
        for (int m = 0; m < count; m++)
            dot(out + m, in + m * factor - history, reversed.data(), history + 1);
    };
    return make_step<Sample, Sample>(run, factor, history);
}

/* Filters that pass the band where it is, so that only their output needs shifting. */
static std::vector<cf32> band_pass(const Workload &workload)
{
    std::vector<cf32> taps;
    for (float tap : workload.taps)
        taps.emplace_back((double)tap * std::polar(1.0, -workload.radians * taps.size()));
    return taps;
}

static Step demodulate()
{
    auto run = [products = volk::vector<cf32>()](cf32 *in, float *out, int count) mutable {
        products.resize(count);
        volk_32fc_x2_multiply_conjugate_32fc(products.data(), in, in - 1, count);
        volk_32fc_s32f_atan2_32f(out, products.data(), 1, count);
    };
    return make_step<cf32, float>(run, 1, 1);
}

std::vector<Way> volk_ways(const Workload &w)
{
    std::vector<Way> ways;
    for (int padding : {1, 16}) {
        std::string dot = padding == 1 ? "dot_prod" : "padded dot_prod";
        Step filter = decimate<cf32>(volk_32fc_32f_dot_prod_32fc, w.taps, w.factor, padding);
        if (w.name == "fir") {
            ways.push_back({"VOLK", dot, {filter}});
            continue;
        }
        ways.push_back({"VOLK", "rotator, " + dot, {unpack(w), rotate(w.radians), filter}});
        ways.push_back(
            {"VOLK",
             "complex " + dot + ", rotator",
             {unpack(w), decimate<cf32>(volk_32fc_x2_dot_prod_32fc, band_pass(w), w.factor, padding),
              rotate(w.radians * w.factor)}});
    }
    if (w.name == "fm") {
        for (Way &way : ways) {
            way.steps.push_back(demodulate());
            way.steps.push_back(decimate<float>(volk_32f_x2_dot_prod_32f, w.audio_taps, w.audio_factor, 16));
        }
    }
    return ways;
}
