/* Cells pass through in chunks, split into real and imaginary arrays, so each step is one vector loop. */
#include "kernels/stages/map.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/elementary.h"
#include "kernels/cpu/oscillator.h"

#define CHUNK 1024

struct chunk {
    float *re, *im;
    int count;
    int64_t first_item, first_cell, cells; /* where it starts, for the oscillator */
};

/* Samples may be at any address. */
typedef uint16_t __attribute__((aligned(1))) any_uint16;
typedef uint32_t __attribute__((aligned(1))) any_uint32;
typedef uint64_t __attribute__((aligned(1))) any_uint64;

/* Each width has a type of its own, or the loops would not be vectorised. */
INLINED uint64_t load_part(const void *samples, int64_t index, int width)
{
    switch (width) {
    case 1:
        return ((const uint8_t *)samples)[index];
    case 2:
        return ((const any_uint16 *)samples)[index];
    case 4:
        return ((const any_uint32 *)samples)[index];
    default:
        return ((const any_uint64 *)samples)[index];
    }
}

INLINED void store_part(void *samples, int64_t index, int width, uint64_t bits)
{
    switch (width) {
    case 1:
        ((uint8_t *)samples)[index] = (uint8_t)bits;
        break;
    case 2:
        ((any_uint16 *)samples)[index] = (uint16_t)bits;
        break;
    case 4:
        ((any_uint32 *)samples)[index] = (uint32_t)bits;
        break;
    default:
        ((any_uint64 *)samples)[index] = bits;
    }
}

INLINED void unpack_as(struct format format, const char *restrict from, int64_t count, float *restrict re,
                       float *restrict im, struct tally *tally)
{
    bool lost = false;
    int parts = format_parts(format);
    for (int64_t i = 0; i < count; i++) {
        re[i] = format_decode(format, load_part(from, i * parts, format.width), &lost);
        im[i] = parts == 2 ? format_decode(format, load_part(from, 2 * i + 1, format.width), &lost) : 0;
    }
    tally->underflow |= lost;
}

INLINED void pack_as(struct format format, char *restrict to, int64_t count, const float *re, const float *im,
                     struct tally *tally)
{
    unsigned clips = 0;
    int parts = format_parts(format);
    for (int64_t i = 0; i < count; i++) {
        bool clipped = false;
        store_part(to, i * parts, format.width, format_encode(format, re[i], &clipped));
        if (parts == 2)
            store_part(to, 2 * i + 1, format.width, format_encode(format, im[i], &clipped));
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
    WITH_CONSTANT(FORMAT_FLOAT, 2, __VA_ARGS__)                                                              \
    WITH_CONSTANT(FORMAT_SIGNED, 2, __VA_ARGS__)                                                             \
    WITH_CONSTANT(FORMAT_SIGNED, 1, __VA_ARGS__)                                                             \
    WITH_CONSTANT(FORMAT_UNSIGNED, 1, __VA_ARGS__)

CPU_VECTORIZED static void unpack(struct format format, const char *from, struct chunk *chunk,
                                  struct tally *tally)
{
    WITH_FORMAT(unpack_as, format, from, chunk->count, chunk->re, chunk->im, tally)
    unpack_as(format, from, chunk->count, chunk->re, chunk->im, tally);
}

CPU_VECTORIZED static void pack(struct format format, char *to, const struct chunk *chunk,
                                struct tally *tally)
{
    WITH_FORMAT(pack_as, format, to, chunk->count, chunk->re, chunk->im, tally)
    pack_as(format, to, chunk->count, chunk->re, chunk->im, tally);
}

CPU_VECTORIZED static unsigned holds_non_finite(const struct chunk *chunk)
{
    unsigned found = 0;
    for (int i = 0; i < chunk->count; i++)
        found |= (unsigned)!(fabsf(chunk->re[i]) < INFINITY) | (unsigned)!(fabsf(chunk->im[i]) < INFINITY);
    return found;
}

/* All the cells of an item have its phasor, which is found by shifting a signal of ones. */
CPU_VECTORIZED static void shift_cells(struct chunk *chunk, const struct phasors *phasors)
{
    float c[CHUNK], s[CHUNK];
    int64_t items = divide_up(chunk->first_cell + chunk->count, chunk->cells);
    for (int64_t n = 0; n < items; n++) {
        c[n] = 1;
        s[n] = 0;
    }
    phasors_shift(phasors, (struct range){chunk->first_item, chunk->first_item + items}, c, s);
    float *restrict re = chunk->re, *restrict im = chunk->im;
    for (int64_t n = 0, i = 0; n < items; n++) {
        for (int64_t end = min64((n + 1) * chunk->cells - chunk->first_cell, chunk->count); i < end; i++) {
            float x = re[i], y = im[i];
            re[i] = x * c[n] - y * s[n];
            im[i] = x * s[n] + y * c[n];
        }
    }
}

/* In float64, where the squares neither overflow nor vanish. */
INLINED float magnitude(float re, float im)
{
    return (float)sqrt((double)re * re + (double)im * im);
}

#define EACH for (int i = 0; i < count; i++)

CPU_VECTORIZED static void apply(const struct map_step *step, const struct phasors *phasors,
                                 struct chunk *chunk, struct tally *tally)
{
    float *restrict re = chunk->re, *restrict im = chunk->im, gain = step->gain;
    int count = chunk->count;
    unsigned underflow = 0, overflow = 0;
    switch (step->code) {
    case MAP_SHIFT:
        if (chunk->cells == 1)
            phasors_shift(phasors, (struct range){chunk->first_item, chunk->first_item + count}, re, im);
        else
            shift_cells(chunk, phasors);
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
            re[i] = elementary_angle(re[i], im[i]);
        break;
    case MAP_DB_OF_POWER:
        EACH {
            underflow |= map_is_under_floor(re[i], MAP_POWER_FLOOR);
            re[i] = 10 * elementary_log10(re[i], MAP_POWER_FLOOR);
        }
        break;
    case MAP_DB_OF_AMPLITUDE:
        EACH {
            float amplitude = magnitude(re[i], im[i]);
            underflow |= map_is_under_floor(amplitude, MAP_AMPLITUDE_FLOOR);
            re[i] = 20 * elementary_log10(amplitude, MAP_AMPLITUDE_FLOOR);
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

/* A map, ready to run. */
struct mapper {
    const struct stage *stage;
    struct tally *tally;
    struct phasors phasors[MAP_MOST_STEPS]; /* of the steps that shift */
};

static void mapper_init(struct mapper *mapper, const struct stage *stage, struct tally *tally)
{
    const struct map *map = map_of(stage);
    mapper->stage = stage;
    mapper->tally = tally;
    for (int i = 0; i < map->count; i++)
        if (map->steps[i].code == MAP_SHIFT)
            phasors_init(&mapper->phasors[i], map->steps[i].oscillator);
}

/* Does all but pack a chunk of `items`, which starts `done` cells into them. `in` is their first. */
static struct chunk map_chunk(const struct mapper *mapper, const char *in, struct range items, int64_t done,
                              float *re, float *im)
{
    const struct map *map = map_of(mapper->stage);
    struct item item = mapper->stage->in;
    struct chunk chunk = {.re = re,
                          .im = im,
                          .count = (int)min64(CHUNK, range_count(items) * item.cells - done),
                          .first_item = items.first + done / item.cells,
                          .first_cell = done % item.cells,
                          .cells = item.cells};
    unpack(item.format, in + done * format_sample_bytes(item.format), &chunk, mapper->tally);
    if (map->reads_input && item.format.kind == FORMAT_FLOAT)
        mapper->tally->non_finite |= holds_non_finite(&chunk);
    for (int i = 0; i < map->count; i++)
        apply(&map->steps[i], &mapper->phasors[i], &chunk, mapper->tally);
    return chunk;
}

static const char *packed_input(const struct stage_call *call, const struct stage *map, int64_t record,
                                int64_t item)
{
    int64_t row = record * range_count(call->in_range) + item - call->in_range.first;
    return (const char *)call->in + row * item_bytes(map->in);
}

void map_cpu_read(const struct stage_call *call, int64_t record, struct range items, float *re, float *im)
{
    struct mapper mapper;
    mapper_init(&mapper, call->sources->pending_map, call->tally);
    assert(mapper.stage->in.cells == 1);
    const char *in = packed_input(call, mapper.stage, record, items.first);
    for (int64_t done = 0; done < range_count(items); done += CHUNK)
        map_chunk(&mapper, in, items, done, re + done, im + done);
}

static void map_record(const struct stage_call *call, const struct mapper *mapper, int64_t record)
{
    const struct stage *stage = call->stage;
    const struct map *map = map_of(stage);
    const char *in = packed_input(call, stage, record, call->out_range.first);
    char *out = (char *)call->out + record * range_count(call->out_range) * item_bytes(stage->out);
    int64_t total = range_count(call->out_range) * stage->in.cells;
    if (map->count == 0 && format_is_native(stage->in.format) && format_is_native(stage->out.format)) {
        call->tally->non_finite |=
            copy_floats(in, out, total * format_parts(stage->in.format)) && map->reads_input;
        return;
    }
    _Alignas(sizeof(float8)) float re[CHUNK], im[CHUNK];
    for (int64_t done = 0; done < total; done += CHUNK) {
        struct chunk chunk = map_chunk(mapper, in, call->out_range, done, re, im);
        pack(stage->out.format, out + done * format_sample_bytes(stage->out.format), &chunk, call->tally);
    }
}

int map_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct mapper mapper;
    mapper_init(&mapper, call->stage, call->tally);
    for (int64_t record = 0; record < call->records; record++)
        map_record(call, &mapper, record);
    return 0;
}
