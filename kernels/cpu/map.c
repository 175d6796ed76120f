/* Cells pass through in chunks, split into real and imaginary arrays, so each step is one vector loop. */
#include "kernels/stages/map.h"
#include "kernels/cpu/cpu.h"

#define CHUNK 512
#define INLINED static inline __attribute__((always_inline))

struct chunk {
    float re[CHUNK], im[CHUNK];
    int count;
    int64_t first_item, first_cell, cells; /* where it starts, for the oscillator */
};

INLINED void unpack_as(struct format format, const char *from, struct chunk *restrict chunk,
                       struct tally *tally)
{
    bool lost = false;
    for (int64_t i = 0; i < chunk->count; i++) {
        uint64_t re = 0, im = 0;
        memcpy(&re, from + i * format_sample_bytes(format), format.width);
        if (format.is_complex)
            memcpy(&im, from + i * format_sample_bytes(format) + format.width, format.width);
        chunk->re[i] = format_decode(format, re, &lost);
        chunk->im[i] = format.is_complex ? format_decode(format, im, &lost) : 0;
    }
    tally->underflow |= lost;
}

INLINED void pack_as(struct format format, char *to, const struct chunk *restrict chunk, struct tally *tally)
{
    unsigned clips = 0;
    for (int64_t i = 0; i < chunk->count; i++) {
        bool clipped = false;
        uint64_t re = format_encode(format, chunk->re[i], &clipped);
        memcpy(to + i * format_sample_bytes(format), &re, format.width);
        if (format.is_complex) {
            uint64_t im = format_encode(format, chunk->im[i], &clipped);
            memcpy(to + i * format_sample_bytes(format) + format.width, &im, format.width);
        }
        clips += clipped;
    }
    tally->clipped += clips;
}

/* Calls `function` with the format as a constant where it is a common one, so that its loop is vectorised. */
#define WITH_CONSTANT(kind_, width_, function, format, ...)                                                  \
    if ((format).kind == (kind_) && (format).width == (width_) && !(format).big_endian) {                    \
        if ((format).is_complex)                                                                             \
            function((struct format){kind_, width_, true, false}, __VA_ARGS__);                              \
        else                                                                                                 \
            function((struct format){kind_, width_, false, false}, __VA_ARGS__);                             \
        return;                                                                                              \
    }

#define WITH_FORMAT(...)                                                                                     \
    WITH_CONSTANT(FORMAT_FLOAT, 4, __VA_ARGS__)                                                              \
    WITH_CONSTANT(FORMAT_FLOAT, 8, __VA_ARGS__)                                                              \
    WITH_CONSTANT(FORMAT_SIGNED, 2, __VA_ARGS__)                                                             \
    WITH_CONSTANT(FORMAT_SIGNED, 1, __VA_ARGS__)                                                             \
    WITH_CONSTANT(FORMAT_UNSIGNED, 1, __VA_ARGS__)

CPU_VECTORIZED static void unpack(struct format format, const char *from, struct chunk *chunk,
                                  struct tally *tally)
{
    WITH_FORMAT(unpack_as, format, from, chunk, tally)
    unpack_as(format, from, chunk, tally);
}

CPU_VECTORIZED static void pack(struct format format, char *to, const struct chunk *chunk,
                                struct tally *tally)
{
    WITH_FORMAT(pack_as, format, to, chunk, tally)
    pack_as(format, to, chunk, tally);
}

CPU_VECTORIZED static unsigned holds_non_finite(const struct chunk *chunk)
{
    unsigned found = 0;
    for (int i = 0; i < chunk->count; i++)
        found |= (unsigned)!(fabsf(chunk->re[i]) < INFINITY) | (unsigned)!(fabsf(chunk->im[i]) < INFINITY);
    return found;
}

/* The phase is split into the nearest quarter turn and a rest within an eighth, where these Taylor series
 * are good to 2e-9. */
INLINED void rotate(float *restrict real, float *restrict imaginary, uint32_t phase)
{
    uint32_t quarter = (phase + (1U << 29)) >> 30;
    float x = (float)(int32_t)(phase - (quarter << 30)) * RADIANS_PER_PHASE_UNIT, xx = x * x;
    float sine = x + x * xx * (-1.0F / 6 + xx * (1.0F / 120 + xx * (-1.0F / 5040 + xx * (1.0F / 362880))));
    float cosine =
        1 +
        xx * (-0.5F + xx * (1.0F / 24 + xx * (-1.0F / 720 + xx * (1.0F / 40320 - xx * (1.0F / 3628800)))));
    float sign = quarter & 2 ? -1.0F : 1.0F;
    float c = sign * (quarter & 1 ? -sine : cosine), s = sign * (quarter & 1 ? cosine : sine);
    float re = *real, im = *imaginary;
    *real = re * c - im * s;
    *imaginary = re * s + im * c;
}

CPU_VECTORIZED static void shift_items(float *restrict re, float *restrict im, struct range items,
                                       struct oscillator oscillator)
{
    for (int64_t i = 0; i < range_count(items); i++)
        rotate(re + i, im + i, oscillator_phase(oscillator, items.first + i));
}

void map_cpu_shift(float *re, float *im, struct range items, struct oscillator oscillator)
{
    shift_items(re, im, items, oscillator);
}

CPU_VECTORIZED static void shift_cells(struct chunk *chunk, struct oscillator oscillator)
{
    uint32_t phases[CHUNK];
    int count = chunk->count;
    int64_t item = chunk->first_item, cell = chunk->first_cell;
    for (int i = 0; i < count; i++) {
        phases[i] = oscillator_phase(oscillator, item);
        item += ++cell == chunk->cells;
        cell = cell == chunk->cells ? 0 : cell;
    }
    for (int i = 0; i < count; i++)
        rotate(chunk->re + i, chunk->im + i, phases[i]);
}

/* In float64, where the squares neither overflow nor vanish. */
INLINED float magnitude(float re, float im)
{
    return (float)sqrt((double)re * re + (double)im * im);
}

#define EACH for (int i = 0; i < count; i++)

CPU_VECTORIZED static void apply(const struct map_step *step, struct chunk *chunk, struct tally *tally)
{
    float *restrict re = chunk->re, *restrict im = chunk->im, gain = step->gain;
    int count = chunk->count;
    unsigned underflow = 0, overflow = 0;
    switch (step->code) {
    case MAP_SHIFT:
        if (chunk->cells == 1)
            shift_items(re, im, (struct range){chunk->first_item, chunk->first_item + count},
                        step->oscillator);
        else
            shift_cells(chunk, step->oscillator);
        return;
    case MAP_GAIN:
        EACH {
            underflow |= map_underflows((fabsf(re[i]) + fabsf(im[i])) * fabsf(gain), re[i], im[i]);
            re[i] *= gain;
            im[i] *= gain;
            overflow |= map_overflows(re[i]) | map_overflows(im[i]);
        }
        tally->underflow |= gain == 0 ? 0 : underflow;
        tally->overflow |= overflow;
        return;
    case MAP_CONJ:
        EACH
            im[i] = -im[i];
        return;
    case MAP_POWER:
        EACH {
            float power = re[i] * re[i] + im[i] * im[i];
            underflow |= map_underflows(power, re[i], im[i]);
            overflow |= map_overflows(power);
            re[i] = power;
        }
        break;
    case MAP_MAGNITUDE:
        EACH
            re[i] = magnitude(re[i], im[i]);
        break;
    case MAP_REAL:
        break;
    case MAP_IMAG:
        EACH
            re[i] = im[i];
        break;
    case MAP_ANGLE:
        EACH
            re[i] = map_angle(re[i], im[i]);
        break;
    case MAP_DB_OF_POWER:
        EACH {
            underflow |= map_is_under_floor(re[i], MAP_POWER_FLOOR);
            re[i] = 10 * map_log10(re[i], MAP_POWER_FLOOR);
        }
        break;
    case MAP_DB_OF_AMPLITUDE:
        EACH {
            float amplitude = magnitude(re[i], im[i]);
            underflow |= map_is_under_floor(amplitude, MAP_AMPLITUDE_FLOOR);
            re[i] = 20 * map_log10(amplitude, MAP_AMPLITUDE_FLOOR);
        }
        break;
    }
    EACH
        im[i] = 0;
    tally->underflow |= underflow;
    tally->overflow |= overflow;
}

/* A map with nothing to do still looks for non-finite values, and makes all NaNs the same one. */
CPU_VECTORIZED static unsigned copy_floats(const char *restrict in, char *restrict out, int64_t count)
{
    unsigned found = 0;
    for (int64_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, in + i * sizeof value, sizeof value);
        found |= (unsigned)!(fabsf(value) < INFINITY);
        uint32_t bits = (uint32_t)format_encode(format_native(false), value, &(bool){false});
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
    return found;
}

static void map_record(const struct stage_call *call, const char *in, char *out)
{
    const struct stage *stage = call->stage;
    const struct map *map = map_of(stage);
    int64_t total = range_count(call->out_range) * stage->in.cells;
    if (map->count == 0 && format_is_native(stage->in.format) && format_is_native(stage->out.format)) {
        call->tally->non_finite |=
            copy_floats(in, out, total * format_parts(stage->in.format)) && map->reads_input;
        return;
    }
    struct chunk chunk = {.cells = stage->in.cells};
    for (int64_t done = 0; done < total; done += CHUNK) {
        chunk.count = (int)min64(CHUNK, total - done);
        chunk.first_item = call->out_range.first + done / chunk.cells;
        chunk.first_cell = done % chunk.cells;
        unpack(stage->in.format, in + done * format_sample_bytes(stage->in.format), &chunk, call->tally);
        if (map->reads_input && stage->in.format.kind == FORMAT_FLOAT)
            call->tally->non_finite |= holds_non_finite(&chunk);
        for (int i = 0; i < map->count; i++)
            apply(&map->steps[i], &chunk, call->tally);
        pack(stage->out.format, out + done * format_sample_bytes(stage->out.format), &chunk, call->tally);
    }
}

int map_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    for (int64_t record = 0; record < call->records; record++) {
        int64_t in_item = record * range_count(call->in_range) + call->out_range.first - call->in_range.first;
        int64_t out_item = record * range_count(call->out_range);
        map_record(call, (const char *)call->in + in_item * item_bytes(call->stage->in),
                   (char *)call->out + out_item * item_bytes(call->stage->out));
    }
    return 0;
}
