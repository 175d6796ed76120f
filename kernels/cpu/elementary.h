/* Angles and logarithms, with no branches or calls, so that a loop over them is vectorised. libm's take ten
 * times as long. */
#pragma once

#include "kernels/cpu/vector.h"
#include "kernels/stages/map.h"

/* As map_angle(), to 3e-7 radians. The polynomial is a minimax fit of atan over [0, 1]; symmetry gives the
 * other seven octants. */
INLINED float elementary_angle(float re, float im)
{
    float x = fabsf(re), y = fabsf(im);
    bool is_steep = y > x;
    float t = (is_steep ? x : y) / (is_steep ? y : x);
    /* Where both are 0, or both infinite, the quotient is NaN. */
    t = x == y ? (x == 0 ? 0.0F : 1.0F) : t;
    float tt = t * t;
    float high = -0.0755221248F + tt * (0.0432118364F + tt * (-0.0163679123F + tt * 0.0029206879F));
    float series =
        -0.333331525F + tt * (0.199937731F + tt * (-0.142110556F + tt * (0.106660038F + tt * high)));
    float angle = t + t * tt * series;
    angle = is_steep ? (float)M_PI_2 - angle : angle;
    angle = re < 0 ? (float)M_PI - angle : angle;
    return im < 0 ? -angle : angle;
}

/* As map_log10(), for a floor that is a normal number. With value = m 2^e, m within a factor of sqrt(2) of 1,
 * and s = (m - 1) / (m + 1), ln m = 2 (s + s^3/3 + s^5/5 + ...). The last sum is in float64, which makes the
 * powers of ten exact. */
INLINED float elementary_log10(float value, float floor)
{
    const int32_t root_of_half = 0x3f3504f3, mantissa_bits = 23;
    float raised = value < floor ? floor : value, m;
    uint32_t bits;
    memcpy(&bits, &raised, sizeof bits);
    int32_t exponent = (int32_t)(bits - root_of_half) >> mantissa_bits;
    bits -= (uint32_t)exponent << mantissa_bits;
    memcpy(&m, &bits, sizeof m);
    float s = (m - 1) / (m + 1), ss = s * s;
    float ln_m = 2 * (s + s * ss * (1.0F / 3 + ss * (1.0F / 5 + ss * (1.0F / 7 + ss * (1.0F / 9)))));
    float result = (float)(exponent * (M_LN2 * M_LOG10E) + ln_m * M_LOG10E);
    return raised < INFINITY ? result : raised;
}
