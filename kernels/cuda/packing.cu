#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/packing.h"
}

namespace
{

constexpr int PARTS_EACH = 16, TILE_PARTS = PARTS_EACH * BLOCK_THREADS;
constexpr int TILE_WORDS = TILE_PARTS * 24 / 32 + 2; /* for the widest format, wherever it starts */

struct unpack_job {
    format layout;
    const float *levels; /* or NULL */
    int record_bytes, outputs;
    int64_t first_part;
    divisor tiles;
};

/* Copies the words that hold `count` bytes from `first` on, so that a row's first bit is the lowest of its
 * word, or if it is big-endian the highest. The words that memory has are taken whole, but no others. */
__device__ void stage_words(format layout, const uint8_t *first, int count, uint32_t *words)
{
    int skew = int(reinterpret_cast<uintptr_t>(first) % sizeof(uint32_t));
    const uint32_t *aligned = reinterpret_cast<const uint32_t *>(first - skew);
#pragma unroll 4
    for (int i = int(threadIdx.x); 4 * i < count; i += BLOCK_THREADS) {
        uint32_t next = skew && 4 * i + 4 - skew < count ? __ldg(aligned + i + 1) : 0;
        uint32_t word = __funnelshift_r(__ldg(aligned + i), next, 8 * skew);
        words[i] = layout.big_endian && !layout.in_words ? __byte_perm(word, 0, 0x0123) : word;
    }
}

/* A block stages the bytes of a tile of one record's parts. Writing them limits it. */
__global__ void unpack_kernel(const __grid_constant__ unpack_job job, const uint8_t *in, float *out)
{
    __shared__ uint32_t words[TILE_WORDS];
    int bits = format_bits(job.layout), record = job.tiles.quotient(int(blockIdx.x));
    int first = (int(blockIdx.x) - record * job.tiles.value) * TILE_PARTS,
        count = min(TILE_PARTS, job.outputs - first);
    int64_t first_bit = (job.first_part + first) * bits;
    int skipped = int(first_bit % 32), bytes = (skipped + count * bits + 7) / 8;
    stage_words(job.layout, in + int64_t(record) * job.record_bytes + first_bit / 32 * 4,
                job.layout.in_words ? (bytes + 3) & ~3 : bytes, words);
    __syncthreads();
    out += record * job.outputs + first;
#pragma unroll 8
    for (int i = int(threadIdx.x); i < count; i += BLOCK_THREADS) {
        int bit = skipped + i * bits;
        uint32_t early = words[bit / 32], late = words[(bit + bits - 1) / 32];
        uint32_t code = job.layout.big_endian ? __funnelshift_l(late, early, bit) >> (32 - bits)
                                              : __funnelshift_r(early, late, bit) & ((1U << bits) - 1);
        out[i] = job.levels ? __ldg(job.levels + code) : format_value_of(job.layout, code);
    }
}

bool unpack_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const packing &shape = *packing_of(call.stage);
    int outputs = int(range_count(call.out_range) * item_floats(call.stage->out));
    unpack_job job = {shape.format,
                      shape.has_levels ? reinterpret_cast<const float *>(call.tables + shape.levels)
                                       : nullptr,
                      int(range_count(call.in_range) * call.stage->in.cells),
                      outputs,
                      packing_first_part(&call),
                      divisor(divide_up(outputs, TILE_PARTS))};
    launch<unpack_kernel>({call.records * job.tiles.value}, fused->lane->stream, job,
                          static_cast<const uint8_t *>(call.in), static_cast<float *>(call.out));
    return true;
}

/* A thread owns the fewest samples that fill whole bytes. */
__global__ void pack_kernel(format layout, int samples, const float *in, uint8_t *out, int count,
                            tally *counts)
{
    int index = thread_index(), parts = samples * format_parts(layout);
    unsigned clips = index < count ? packing_write(layout, samples, in + index * parts,
                                                   out + index * (parts * format_bits(layout) / 8))
                                   : 0;
    count_clips(clips, counts);
}

bool pack_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    format layout = packing_of(call.stage)->format;
    int samples = format_pack_items(layout, 1);
    int count = int(call.records * range_count(call.out_range) * call.stage->in.cells / samples);
    launch<pack_kernel>(one_thread_each(count), fused->lane->stream, layout, samples,
                        static_cast<const float *>(call.in), static_cast<uint8_t *>(call.out), count,
                        call.tally);
    return true;
}

} // namespace

const cuda_stage unpack_cuda = {unpack_launch, nullptr};
const cuda_stage pack_cuda = {pack_launch, nullptr};
