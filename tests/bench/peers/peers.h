/* The workloads as users of other libraries write them: a list of steps, which main.cc runs over one piece of
 * input after another, so that what passes between the steps stays in cache. */
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

using cf32 = std::complex<float>;
using Taps = std::vector<float>;

struct Step {
    int in_bytes, out_bytes; /* of a sample */
    int decimation;
    int history;  /* the samples before `in` that it reads */
    int multiple; /* of which its count of outputs must be */
    std::function<void(void *in, void *out, int outputs)> run;
};

struct Way {
    std::string library, name;
    std::vector<Step> steps;
};

/* `fir` has one filter, and no shift. `ddc` shifts and decimates. `fm` goes on to demodulate, and decimates
 * again. */
struct Workload {
    std::string name;
    double radians; /* of the shift, for each sample */
    Taps taps, audio_taps;
    int factor, audio_factor;
};

template <class In, class Out, class Run>
Step make_step(Run run, int decimation = 1, int history = 0, int multiple = 1)
{
    auto untyped = [run](void *in, void *out, int outputs) mutable { run((In *)in, (Out *)out, outputs); };
    return {sizeof(In), sizeof(Out), decimation, history, multiple, untyped};
}

/* For a library that has no converter of its own for the format. The compiler vectorises it. */
template <class Integer>
Step plain_unpack()
{
    return make_step<Integer[2], cf32>([](Integer(*in)[2], cf32 *out, int count) {
        constexpr int half = 1 << (8 * sizeof(Integer) - 1), zero = std::is_signed_v<Integer> ? 0 : half;
        const Integer *__restrict from = *in;
        float *__restrict to = (float *)out;
        for (int i = 0; i < 2 * count; i++)
            to[i] = (float)(from[i] - zero) * (1.0F / half);
    });
}

std::vector<Way> volk_ways(const Workload &workload);
std::vector<Way> liquid_ways(const Workload &workload);
std::vector<Way> gnuradio_ways(const Workload &workload);
