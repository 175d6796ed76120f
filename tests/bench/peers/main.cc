/* peers WORKLOAD RADIANS FACTOR AUDIO_FACTOR, in a folder with the files `input`, `taps` and `audio_taps`.
 *
 * For each line on stdin, it runs every way of every library over the input, and prints one line of JSON: a
 * list of [library, way, seconds]. The first time, it also writes the output of way N to the file `N`. */
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include <volk/volk_alloc.hh>

#include "peers.h"

constexpr int PIECE = 8000;   /* samples of input at a time */
constexpr int ROOM = 1 << 16; /* samples between two steps */
constexpr int MARGIN = 1024;  /* zeros before the input, for a first step that has history */

using Bytes = volk::vector<char>; /* aligned */

template <class Vector>
static Vector read_file(const char *name, size_t margin_bytes = 0)
{
    size_t bytes = std::filesystem::file_size(name);
    Vector values((margin_bytes + bytes) / sizeof(typename Vector::value_type));
    std::ifstream(name).read((char *)values.data() + margin_bytes, bytes);
    return values;
}

/* Runs a step on as many as it can take of `waiting` samples, and returns its count of outputs. */
static int run_step(Step &step, char *in, int waiting, char *out)
{
    int outputs = waiting / step.decimation / step.multiple * step.multiple;
    if (outputs > 0)
        step.run(in, out, outputs);
    return outputs;
}

/* The samples that wait for a step, after its history. */
struct Queue {
    Bytes bytes = Bytes((MARGIN + ROOM) * sizeof(cf32));
    int waiting = 0;

    char *first()
    {
        return bytes.data() + MARGIN * sizeof(cf32);
    }

    void drop(const Step &step, int count)
    {
        char *history = first() - step.history * step.in_bytes;
        waiting -= count;
        memmove(history, history + count * step.in_bytes, (step.history + waiting) * step.in_bytes);
    }
};

/* The first step reads the input where it is, and the last writes the output in its place. Returns the end of
 * the output. */
static char *run_way(std::vector<Step> &steps, std::vector<Queue> &queues, char *in, char *in_end, char *out)
{
    for (bool goes_on = true; goes_on;) {
        for (size_t i = 0; i < steps.size(); i++) {
            Step &step = steps[i];
            bool is_first = i == 0, is_last = i + 1 == steps.size();
            char *to = is_last ? out : queues[i + 1].first() + queues[i + 1].waiting * step.out_bytes;
            int outputs;
            if (is_first) {
                outputs = run_step(step, in, std::min<int64_t>(PIECE, (in_end - in) / step.in_bytes), to);
                in += outputs * step.decimation * step.in_bytes;
                goes_on = outputs > 0;
            } else {
                outputs = run_step(step, queues[i].first(), queues[i].waiting, to);
                queues[i].drop(step, outputs * step.decimation);
            }
            if (is_last)
                out += outputs * step.out_bytes;
            else
                queues[i + 1].waiting += outputs;
        }
    }
    return out;
}

/* Filters are made and memory is touched before the clock starts. */
static void run_round(const Workload &workload, Bytes &input, Bytes &output, bool keeps_output)
{
    int index = 0;
    for (auto ways_of : {volk_ways, liquid_ways, gnuradio_ways}) {
        for (Way &way : ways_of(workload)) {
            std::vector<Queue> queues(way.steps.size());
            auto started = std::chrono::steady_clock::now();
            char *end = run_way(way.steps, queues, input.data() + MARGIN * sizeof(cf32),
                                input.data() + input.size(), output.data());
            std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
            if (keeps_output)
                std::ofstream(std::to_string(index)).write(output.data(), end - output.data());
            std::cout << (index++ ? ", [" : "[[") << std::quoted(way.library) << ", " << std::quoted(way.name)
                      << ", " << taken.count() << "]";
        }
    }
    std::cout << "]" << std::endl;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        std::cerr << "usage: peers WORKLOAD RADIANS FACTOR AUDIO_FACTOR\n";
        return 2;
    }
    Workload workload = {.name = argv[1],
                         .radians = std::stod(argv[2]),
                         .taps = read_file<Taps>("taps"),
                         .audio_taps = read_file<Taps>("audio_taps"),
                         .factor = std::stoi(argv[3]),
                         .audio_factor = std::stoi(argv[4])};
    Bytes input = read_file<Bytes>("input", MARGIN * sizeof(cf32)), output(input.size());
    std::string line;
    for (int round = 0; std::getline(std::cin, line); round++)
        run_round(workload, input, output, round == 0);
}
