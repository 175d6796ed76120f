/* Discriminate: y[m] = gain * angle(x[m] * conj(x[m-1])). */
#pragma once

#include "kernels/stages/map.h"

struct discriminate {
    float gain;
};

int discriminate_append(struct program *program, double gain);

static inline const struct discriminate *discriminate_of(const struct stage *stage)
{
    return (const struct discriminate *)stage->parameters;
}

PORTABLE float discriminate_angle(float re, float im, float before_re, float before_im)
{
    float scale = map_safe_scale(re, im), before_scale = map_safe_scale(before_re, before_im);
    re *= scale;
    im *= scale;
    before_re *= before_scale;
    before_im *= before_scale;
    return map_angle(re * before_re + im * before_im, im * before_re - re * before_im);
}
