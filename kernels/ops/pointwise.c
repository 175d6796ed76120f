/* The operators that are one step of a map stage. */
#include <float.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/map.h"

static int step(struct lowering *lowering, enum map_code code)
{
    return map_append_step(&lowering->program, (struct map_step){.code = code});
}

static int detect(struct lowering *lowering, enum map_code code, enum signal_unit unit)
{
    signal_detect(&lowering->signal, unit);
    lowering->signal.is_cross_power = false;
    return step(lowering, code);
}

static int magnitude_lower(struct lowering *lowering)
{
    return detect(lowering, MAP_MAGNITUDE, lowering->signal.unit);
}

static int power_lower(struct lowering *lowering)
{
    return detect(lowering, MAP_POWER, UNIT_POWER);
}

static int real_lower(struct lowering *lowering)
{
    return step(lowering, MAP_REAL);
}

static int imag_lower(struct lowering *lowering)
{
    return step(lowering, MAP_IMAG);
}

static int angle_lower(struct lowering *lowering)
{
    return detect(lowering, MAP_ANGLE, UNIT_RADIANS);
}

static int conj_lower(struct lowering *lowering)
{
    struct lineage *lineage = &lowering->signal.lineage;
    if (lowering_is_complex(lowering) && !signal_has_frequency_axis(&lowering->signal)) {
        lineage->is_mirrored = !lineage->is_mirrored;
        lineage->moved_hz = 2 * lowering->signal.center_hz - lineage->moved_hz;
    }
    return step(lowering, MAP_CONJ);
}

static int db_lower(struct lowering *lowering)
{
    if (lowering_need_unit(lowering, "whether to take 10 or 20 times its logarithm") < 0)
        return -EINVAL;
    if (lowering->signal.is_cross_power && step(lowering, MAP_MAGNITUDE) < 0)
        return lowering->error->code;
    return detect(lowering, signal_holds_power(&lowering->signal) ? MAP_DB_OF_POWER : MAP_DB_OF_AMPLITUDE,
                  UNIT_DB);
}

static int gain_lower(struct lowering *lowering)
{
    bool in_db = arg_given(lowering, "db");
    double value;
    if (arg_refuse_with(lowering, "db", "factor") < 0 ||
        arg_number(lowering, in_db ? "db" : "factor", in_db ? "dB" : "", &value) < 0 ||
        (in_db && lowering_need_unit(lowering, "the factor that raises its level so much") < 0))
        return -EINVAL;
    double factor = in_db ? pow(10, value / (signal_holds_power(&lowering->signal) ? 10 : 20)) : value;
    if (fabs(factor) > FLT_MAX || (value != 0 && fabs(factor) < FLT_MIN))
        return lowering_fail(lowering, "a factor of %g is outside the range of float32", factor);
    return map_append_step(&lowering->program, (struct map_step){.code = MAP_GAIN, .gain = (float)factor});
}

const struct op op_magnitude = {
    .name = "magnitude",
    .summary = "Absolute value",
    .definition = "abs(x)",
    .example = "magnitude",
    .lower = magnitude_lower,
};

const struct op op_power = {
    .name = "power",
    .summary = "Squared magnitude",
    .definition = "abs(x)**2",
    .example = "power",
    .lower = power_lower,
};

const struct op op_real = {
    .name = "real",
    .summary = "Real part",
    .definition = "x.real",
    .example = "real",
    .lower = real_lower,
};

const struct op op_imag = {
    .name = "imag",
    .summary = "Imaginary part",
    .definition = "x.imag",
    .example = "imag",
    .lower = imag_lower,
};

const struct op op_angle = {
    .name = "angle",
    .summary = "Phase in radians",
    .definition = "np.angle(x), and 0 where x is 0",
    .example = "angle",
    .lower = angle_lower,
};

const struct op op_conj = {
    .name = "conj",
    .summary = "Complex conjugate",
    .definition = "np.conj(x)",
    .example = "conj",
    .lower = conj_lower,
};

static const struct op_param gain_params[] = {
    {"factor", "NUMBER", NULL, "multiply by this"},
    {"db", "DB", NULL, "or: raise the level by this, be it amplitude or power"},
    {0},
};

const struct op op_gain = {
    .name = "gain",
    .summary = "Multiply by a constant",
    .definition = "x * factor",
    .example = "gain db=-6",
    .params = gain_params,
    .lower = gain_lower,
};

const struct op op_db = {
    .name = "db",
    .summary = "Level in decibels",
    .definition =
        "10*log10(max(p, 1e-30)), where p is x after `power`, `psd` or `covariance`, and otherwise abs(x)**2",
    .example = "psd size=1024 | db",
    .lower = db_lower,
};
