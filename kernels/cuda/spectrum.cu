/* Chooses how to transform frames. That depends only on the plan and the model of GPU, since it shows in the
 * bits. */
#include "kernels/cuda/mixed_fft.cuh"
#include "kernels/cuda/spectrum_frames.cuh"
#include "kernels/cuda/spectrum_separate.cuh"

namespace
{

constexpr int FEW_TOTALS = 1 << 19; /* a quarter of the points that a large GPU works on at once */

enum method {
    REAL,
    SHARED,
    MIXED,
    LIBRARY,
};

/* Shared memory holds too few frames of a large filter bank for them to slide. */
bool is_large_bank(const stage *frames)
{
    return spectrum_of(frames)->anchored &&
           frames->fft_size * (frames->in.format.is_complex ? 1 : 2) >= 1 << MOST_SHARED_LOG2;
}

method method_of(const stage *frames)
{
    if (spectrum_real_fits(frames))
        return REAL;
    if (shared_fft_fits(frames->fft_size) && !is_large_bank(frames))
        return SHARED;
    return mixed_fft_fits(frames->fft_size) ? MIXED : LIBRARY;
}

/* Memory is read in sectors, and a line uses only its own cell of one. The lines of a warp share them, but
 * overlapping frames read them again. Separating the cells costs a load and a store of each. */
bool gains_by_separating(const frame_source &frames)
{
    constexpr int SECTOR_BYTES = 32;
    int bytes = format_sample_bytes(frames.source.format);
    int64_t cells_in_sector = min64(frames.cells, SECTOR_BYTES / bytes);
    int64_t cells_used = clamp64(WARP * POINTS / frames.shape.bins.size, 1, cells_in_sector);
    return frames.shape.length * cells_in_sector > 4 * frames.hop * cells_used;
}

/* Scratch memory that leaves the transforms what they need; or NULL. */
void *take_spare(method way, scratch &room, int64_t bytes)
{
    return bytes > 0 ? room.take(bytes, way == MIXED ? MIXED_FFT_ROOM_BYTES : 0) : nullptr;
}

/* This never changes the bits. */
void separate_if_faster(method way, frame_source &frames, scratch &room, cudaStream_t stream)
{
    if (frames.cells == 1 ||
        !(gains_by_separating(frames) || (way == SHARED && spectrum_shared_slides(frames))))
        return;
    int64_t bytes = int64_t(frames.records) * frames.source.count * frames.cells *
                    format_sample_bytes(frames.source.format);
    if (void *to = take_spare(way, room, bytes))
        frames.source = separate(frames.source, frames.records, to, stream);
}

bool launch_by(method way, const cuda_call &fused, const frame_source &frames, scratch room)
{
    if (way == REAL)
        spectrum_real_launch(fused, frames);
    else if (way == SHARED)
        spectrum_shared_launch(fused, frames);
    else if (way == MIXED)
        spectrum_mixed_launch(fused, frames, room);
    return way != LIBRARY || spectrum_library_launch(fused, frames);
}

/* A kernel that sums takes each sum's frames in turn, so a few sums would leave most of the GPU idle. Their
 * powers are better all formed at once and added afterwards, which gives the same bits. Returns whether it
 * did that. */
bool sum_afterwards(method way, const cuda_call &fused, const frame_source &frames, scratch room)
{
    int64_t step_cells = frames.records * fused.call.stage->out.cells;
    if (!fused.partial || range_count(fused.partial->out_range) * step_cells >= FEW_TOTALS)
        return false;
    cuda_call powers = fused, sums = {*fused.partial, fused.lane};
    powers.partial = nullptr;
    powers.call.out = take_spare(way, room, frames.count * step_cells * int64_t(sizeof(float)));
    sums.call.in = powers.call.out;
    sums.call.out = fused.call.out;
    sums.call.records = frames.records;
    return powers.call.out && launch_by(way, powers, frames, room) && partial_cuda.launch(&sums);
}

bool spectrum_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const spectrum *shape = spectrum_of(call.stage);
    frame_source frames = {*shape,
                           fused->source,
                           reinterpret_cast<const float *>(call.tables + shape->weights),
                           frame_start(call.stage->reach, call.out_range.first) - fused->source.first,
                           call.stage->reach.step,
                           int(call.records),
                           int(range_count(call.out_range)),
                           fused->source.cells};
    method way = method_of(call.stage);
    scratch room(fused->lane);
    if (way == LIBRARY)
        room.take(max64(CUDA_FFT_BATCH_POINTS, shape->bins.size) * int64_t(sizeof(float2)));
    separate_if_faster(way, frames, room, fused->lane->stream);
    return sum_afterwards(way, *fused, frames, room) || launch_by(way, *fused, frames, room);
}

unsigned spectrum_traits(const stage *frames)
{
    return TAKES_PACKED | TAKES_FINISH | (method_of(frames) == LIBRARY ? NEEDS_CUFFT : TAKES_PARTIAL);
}

} // namespace

const cuda_stage spectrum_cuda = {spectrum_launch, spectrum_traits};
