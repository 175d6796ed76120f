/* What a formula's instructions do to one value, in float32 or float64. stages/formula.c is the reference. */
#pragma once

#include <cuda/std/complex>

#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/formula.h"
}

template <class Real>
struct value {
    Real re, im;
};

template <class Real>
__device__ value<Real> product(value<Real> a, value<Real> b)
{
    return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}

/* Smith's way, which squares nothing and so does not overflow early. Dividing by 0 divides each part. */
template <class Real>
__device__ value<Real> quotient(value<Real> a, value<Real> b)
{
    if (fabs(b.re) < fabs(b.im)) {
        a = {a.im, -a.re};
        b = {b.im, -b.re};
    }
    Real ratio = b.im == 0 ? 0 : b.im / b.re, size = fma(b.im, ratio, b.re);
    return {fma(a.im, ratio, a.re) / size, fma(-a.re, ratio, a.im) / size};
}

template <class Real>
__device__ Real modulus(value<Real> a)
{
    Real square = fma(a.re, a.re, a.im * a.im);
    return square > Real(0x1p-100) && square < Real(0x1p100) ? sqrt(square) : hypot(a.re, a.im);
}

template <class Real>
__device__ value<Real> complex_power(value<Real> base, value<Real> exponent)
{
    constexpr int MOST_MULTIPLIED_POWER = 100;
    using complex = cuda::std::complex<Real>;
    Real whole = fabs(exponent.re);
    if (exponent.im != 0 || whole != floor(whole) || whole >= MOST_MULTIPLIED_POWER) {
        if (base.re == 0 && base.im == 0 && exponent.re > 0)
            return {0, 0};
        value<Real> turned = product(exponent, {log(modulus(base)), atan2(base.im, base.re)});
        complex result = exp(complex(turned.re, turned.im));
        return {result.real(), result.imag()};
    }
    value<Real> result = {1, 0};
    for (int left = int(whole); left > 0; left /= 2, base = product(base, base))
        if (left % 2)
            result = product(result, base);
    return exponent.re < 0 ? quotient<Real>({1, 0}, result) : result;
}

/* Unlike the root that goes through an angle, this is exact on both axes. */
template <class Real>
__device__ value<Real> complex_root(value<Real> a)
{
    Real larger = sqrt(modulus(a) / 2 + fabs(a.re) / 2);
    Real smaller = larger == 0 ? 0 : fabs(a.im) / (2 * larger);
    return a.re >= 0 ? value<Real>{larger, copysign(smaller, a.im)}
                     : value<Real>{smaller, copysign(larger, a.im)};
}

/* Kahan's way, in which nothing cancels near the poles. Far from the imaginary axis, it would overflow. */
template <class Real>
__device__ value<Real> complex_tanh(value<Real> a)
{
    if (fabs(a.re) > (sizeof(Real) == sizeof(float) ? 10 : 20))
        return {copysign(Real(1), a.re), 2 * sin(2 * a.im) * exp(-2 * fabs(a.re))};
    Real tangent = tan(a.im), secant_squared = fma(tangent, tangent, Real(1)), sine = sinh(a.re);
    Real below = fma(secant_squared * sine, sine, Real(1));
    return {secant_squared * sine * sqrt(fma(sine, sine, Real(1))) / below, tangent / below};
}

/* The long functions are called and not inlined, or each would stand in the kernel once for every value. */

template <class Real>
__device__ __noinline__ Real long_real_function(int op, Real a, Real b)
{
    switch (op) {
    case OP_REMAINDER: {
        Real rest = fmod(a, b);
        return rest == 0 ? copysign(Real(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case OP_POWER:
        return pow(a, b);
    case OP_ARCTAN2:
        return atan2(a, b);
    case OP_ANGLE:
        return atan2(Real(0), a);
    case OP_SIN:
        return sin(a);
    default:
        return cos(a);
    }
}

template <class Real>
__device__ __noinline__ value<Real> long_complex_function(int op, value<Real> a, value<Real> b)
{
    cuda::std::complex<Real> z(a.re, a.im);
    switch (op) {
    case OP_DIVIDE:
        return quotient(a, b);
    case OP_POWER:
        return complex_power(a, b);
    case OP_SQRT:
        return complex_root(a);
    case OP_LOG:
        return {log(modulus(a)), atan2(a.im, a.re)};
    case OP_LOG10:
        return {log10(modulus(a)), atan2(a.im, a.re) * Real(M_LOG10E)};
    case OP_ANGLE:
        return {atan2(a.im, a.re), 0};
    case OP_SIGN: {
        Real size = modulus(a);
        return size == 0 ? value<Real>{0, 0} : value<Real>{a.re / size, a.im / size};
    }
    case OP_EXP:
        z = exp(z);
        break;
    case OP_SIN:
        z = sin(z);
        break;
    case OP_COS:
        z = cos(z);
        break;
    default:
        return complex_tanh(a);
    }
    return {z.real(), z.imag()};
}

/* The rest call `each` with a function of the accumulator and the operand, so that the instruction is chosen
 * once for all of a thread's values. */

template <class Each, class Function>
__device__ void in_order(bool is_swapped, Each each, Function function)
{
    if (is_swapped)
        each([function](auto accumulator, auto operand) { return function(operand, accumulator); });
    else
        each(function);
}

template <class Real, class Each>
__device__ void with_real_function(int op, bool is_swapped, Each each)
{
#define CASE(code, result)                                                                                   \
    case code:                                                                                               \
        return each([](Real a, Real b) -> Real { return result; })
#define ORDERED_CASE(code, result)                                                                           \
    case code:                                                                                               \
        return in_order(is_swapped, each, [](Real a, Real b) -> Real { return result; })
    switch (op) {
        CASE(OP_ADD, a + b);
        ORDERED_CASE(OP_SUBTRACT, a - b);
        CASE(OP_MULTIPLY, a * b);
        ORDERED_CASE(OP_DIVIDE, a / b);
        ORDERED_CASE(OP_LESS, a < b);
        ORDERED_CASE(OP_LESS_EQUAL, a <= b);
        ORDERED_CASE(OP_GREATER, a > b);
        ORDERED_CASE(OP_GREATER_EQUAL, a >= b);
        CASE(OP_EQUAL, a == b);
        CASE(OP_NOT_EQUAL, a != b);
        CASE(OP_MINIMUM, a < b || a != a ? a : b);
        CASE(OP_MAXIMUM, a > b || a != a ? a : b);
        CASE(OP_NEGATE, -a);
        CASE(OP_SQUARE, a * a);
        CASE(OP_ABS, fabs(a));
        CASE(OP_SQRT, sqrt(a));
        CASE(OP_EXP, exp(a));
        CASE(OP_LOG, log(a));
        CASE(OP_LOG10, log10(a));
        CASE(OP_TANH, tanh(a));
        CASE(OP_REAL, a);
        CASE(OP_CONJ, a);
        CASE(OP_IMAG, 0);
        CASE(OP_SIGN, a != a ? a : Real((a > 0) - (a < 0)));
        CASE(OP_FLOOR, floor(a));
        CASE(OP_ROUND, rint(a));
        CASE(OP_ISNAN, a != a);
    default:
        return in_order(is_swapped, each, [op](Real a, Real b) { return long_real_function(op, a, b); });
    }
#undef ORDERED_CASE
#undef CASE
}

template <class Real, class Each>
__device__ void with_complex_function(int op, bool is_swapped, Each each)
{
    using Value = value<Real>;
#define CASE(code, ...)                                                                                      \
    case code:                                                                                               \
        return each([](Value a, Value b) -> Value { return __VA_ARGS__; })
    switch (op) {
        CASE(OP_ADD, {a.re + b.re, a.im + b.im});
        CASE(OP_MULTIPLY, product(a, b));
        CASE(OP_EQUAL, {Real(a.re == b.re && a.im == b.im), 0});
        CASE(OP_NOT_EQUAL, {Real(a.re != b.re || a.im != b.im), 0});
        CASE(OP_NEGATE, {-a.re, -a.im});
        CASE(OP_SQUARE, product(a, a));
        CASE(OP_ABS, {modulus(a), 0});
        CASE(OP_REAL, {a.re, 0});
        CASE(OP_IMAG, {a.im, 0});
        CASE(OP_CONJ, {a.re, -a.im});
        CASE(OP_ROUND, {rint(a.re), rint(a.im)});
        CASE(OP_ISNAN, {Real(a.re != a.re || a.im != a.im), 0});
    case OP_SUBTRACT:
        return in_order(is_swapped, each, [](Value a, Value b) { return Value{a.re - b.re, a.im - b.im}; });
    default:
        return in_order(is_swapped, each, [op](Value a, Value b) { return long_complex_function(op, a, b); });
    }
#undef CASE
}
