/* Map: unpacks each cell, applies a short list of pointwise steps, and packs the result. Every input and
 * output of a plan passes through one, so the other stages see only float32 and complex64. */
#pragma once

#include "kernels/graph/stage.h"

enum map_code {
    MAP_SHIFT,
    MAP_GAIN,
    MAP_POWER,
    MAP_MAGNITUDE,
    MAP_REAL,
    MAP_IMAG,
    MAP_ANGLE,
    MAP_CONJ,
    MAP_DB_OF_POWER,
    MAP_DB_OF_AMPLITUDE,
};

/* Turns for each sample, as a binary fraction of 96 bits. */
struct oscillator {
    uint32_t high, middle, low;
};

struct map_step {
    enum map_code code;
    float gain;
    struct oscillator oscillator;
};

#define MAP_MOST_STEPS 8
#define MAP_POWER_FLOOR 1e-30F
#define MAP_AMPLITUDE_FLOOR 1e-15F
#define RADIANS_PER_PHASE_UNIT 1.4629180792671596e-9F /* 2 pi / 2^32 */

struct map {
    struct map_step steps[MAP_MOST_STEPS];
    int count;
    bool reads_input; /* of the plan, and so looks out for NaN and infinity */
};

struct program;

/* Each of these adds a map that does one thing. */
int map_append_unpack(struct program *program);
int map_append_step(struct program *program, struct map_step step);
int map_append_pack(struct program *program, struct format format);

/* Makes the map `first` do the map `second` as well. */
void map_extend(struct stage *first, const struct stage *second);

static inline const struct map *map_of(const struct stage *stage)
{
    return (const struct map *)stage->parameters;
}

static inline bool map_starts_with(const struct stage *stage, enum map_code code)
{
    return stage->kind == STAGE_MAP && map_of(stage)->count > 0 && map_of(stage)->steps->code == code;
}

/* The phase at sample `index`, in 2^-32 turns: bits 64 to 95 of index * step. It comes straight from the
 * index, so it cannot drift, and is within 3e-9 radians for any 62-bit index. */
PORTABLE uint32_t oscillator_phase(struct oscillator step, int64_t index)
{
    uint32_t low = (uint32_t)index, high = (uint32_t)(index >> 32);
    return low * step.high + high * step.middle + (uint32_t)((uint64_t)low * step.middle >> 32) +
           (uint32_t)((uint64_t)high * step.low >> 32);
}

/* Whether `result`, made from re + j im, has fallen below the normal range of float32. */
PORTABLE unsigned map_underflows(float result, float re, float im)
{
    return (unsigned)(result < 0x1p-126F) & ((unsigned)(re != 0) | (unsigned)(im != 0));
}

PORTABLE unsigned map_overflows(float result)
{
    return (unsigned)(fabsf(result) == INFINITY);
}

/* Whether `db` will raise a value that is not 0 to its floor. */
PORTABLE unsigned map_is_under_floor(float value, float floor)
{
    return (unsigned)(value > 0) & (unsigned)(value < floor);
}

/* A power of two that brings a sample near enough to 1 for its products to stay within float32. */
PORTABLE float map_safe_scale(float re, float im)
{
    float size = fabsf(re) + fabsf(im);
    return size < 0x1p-40F ? 0x1p90F : size > 0x1p40F ? 0x1p-90F : 1.0F;
}

/* The angle of 0 is 0 and that of -1 is +pi, whatever the signs of their zeros. */
PORTABLE float map_angle(float re, float im)
{
    return atan2f(im + 0.0F, re + 0.0F);
}

/* log10 of a value raised to `floor`; NaN stays NaN. */
PORTABLE float map_log10(float value, float floor)
{
    return log10f(value < floor ? floor : value);
}
