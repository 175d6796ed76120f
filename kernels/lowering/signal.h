/* What the numbers at a point of a chain mean: their rate, their unit and the names of their axes. */
#pragma once

#include "base/error.h"
#include "kernels/graph/reach.h"
#include "kernels/lowering/ratio.h"
#include "kernels/stages/bins.h"
#include "kernels/stages/lattice.h"

#define MOST_AXES 4
#define AXIS_NAME_BYTES 24
#define AXIS_HISTORY 4

enum axis_unit {
    AXIS_INDEX,
    AXIS_SECONDS,
    AXIS_HERTZ,
    AXIS_CYCLES, /* for each sample: a frequency where no rate is known */
};

/* How `stft` cut the frames of a spectrum. */
struct framing {
    int64_t size, hop; /* 0 if something else made it */
    bool is_centred, is_scaled;
    int64_t window; /* where the listing keeps its text */
};

/* What the indices of an axis stand for. */
struct axis_label {
    char name[AXIS_NAME_BYTES];
    enum axis_unit unit;
    double step; /* from one coordinate to the next */
    /* A spectrum remembers the transform that made it, for its coordinates and for `ifft`. */
    bool is_spectrum, of_real;
    bool follows_real; /* it was made of a real signal's spectrum, which is only symmetric without it */
    struct bins bins;
    struct framing framing;
    /* Coordinates that follow no rule are listed in the plan, from this index. */
    bool is_listed;
    int64_t listed_from;
    /* A slice starts this many steps from 0. A slice of a spectrum is a band, and no longer a spectrum. */
    int64_t first;
    bool is_band;
    bool is_shift;  /* its coordinates are the frequencies of a `shift` */
    int detections; /* since it was made. Axes with the same count refer to the same carrier. */
};

/* What a transform is undone to, once its axis's history has run out. */
#define AXIS_FORGOTTEN ((struct axis_label){"frame", AXIS_INDEX, 1})

struct axis {
    struct axis_label label;
    int64_t length;
    struct axis_label before[AXIS_HISTORY]; /* each transform that it has been through, the latest first */
};

enum signal_unit {
    UNIT_AMPLITUDE,
    UNIT_POWER,
    UNIT_DENSITY,
    UNIT_DB,
    UNIT_RADIANS,
    UNIT_UNKNOWN, /* of a real formula, until it is labelled */
};

/* What has become of the main input's times and frequencies, for those who carry notes on them along. */
struct lineage {
    double delay;           /* in items of the signal */
    double low_hz, high_hz; /* the input's frequencies that are left in it */
    bool is_mirrored;       /* the input's frequency f is now moved_hz - f, and otherwise moved_hz + f */
    double moved_hz;
    bool is_detected; /* it no longer lies at any of them */
};

#define LINEAGE_OF_AN_INPUT ((struct lineage){.low_hz = -INFINITY, .high_hz = INFINITY})

struct signal {
    struct ratio rate; /* items a second; 0 if unknown */
    /* The rate in terms that are always known, so that signals can be compared: `rate` if there is one, and
     * otherwise items for each item of an input or, after a sum of the whole record, for each record. 0 if
     * that has outgrown a ratio. */
    struct ratio pace;
    bool is_per_record;
    double center_hz; /* the frequency that 0 Hz stands for */
    enum signal_unit unit;
    bool is_cross_power; /* of two amplitudes, and so may be negative or complex */
    struct lineage lineage;
    double differenced_hz; /* the rate at which `fm_demod` took differences of phase, if it did */
    int rank;
    struct axis axes[MOST_AXES];
    /* In a table of peaks, the axes that its columns of indices refer to. Any later operator forgets them. */
    int searched_rank;
    struct axis searched[MOST_AXES];
};

static inline bool signal_has_rate(const struct signal *signal)
{
    return signal->rate.numerator > 0;
}

static inline bool signal_holds_power(const struct signal *signal)
{
    return signal->unit == UNIT_POWER || signal->unit == UNIT_DENSITY;
}

/* The axes that a table of peaks searched count on from `rank`. */
static inline const struct axis *signal_axis(const struct signal *signal, int axis)
{
    return axis < signal->rank ? &signal->axes[axis] : &signal->searched[axis - signal->rank];
}

/* Whether its coordinates count from the signal's centre. */
static inline bool axis_is_frequency(const struct axis *axis)
{
    return axis->label.is_spectrum || axis->label.is_band;
}

int signal_add_axis(struct signal *signal, struct axis axis, struct error *error);
void signal_remove_axis(struct signal *signal, int axis);

/* The index of the last axis called `name`, or -1. */
int signal_axis_named(const struct signal *signal, const char *name);

/* The same for a word that a user typed, which may also be a position, or NULL for the last of all. -EINVAL
 * if there is none. */
int signal_find_axis(const struct signal *signal, const char *word, struct error *error);

/* The values in an item. */
int64_t signal_cells(const struct signal *signal);

bool signal_has_frequency_axis(const struct signal *signal);

/* What is added to an axis's coordinates for absolute frequencies, or 0. */
double signal_axis_origin(const struct signal *signal, int axis);

/* Follows a stage of this reach. Returns false if the rate can no longer be kept exact. */
bool signal_change_rate(struct signal *signal, const struct reach *reach);

/* Narrows its lineage to the frequencies that its rate can hold, if it is a plain signal. */
void signal_narrow_band(struct signal *signal);

bool signal_has_same_rate(const struct signal *a, const struct signal *b);

/* The cells from one index of an axis to the next. */
int64_t signal_stride(const struct signal *signal, int axis);

/* Only a whole two-sided spectrum wraps. */
struct line signal_line(const struct signal *signal, int axis);

/* Bit i of `axes` chooses axis i. */
struct lattice signal_lattice(const struct signal *signal, unsigned axes);

/* Detection leaves no carrier, unless a frequency axis still refers to it. */
void signal_detect(struct signal *signal, enum signal_unit unit);

/* An axis of consecutive items of `signal`. */
struct axis axis_of_time(const struct signal *signal, const char *name, int64_t length);

/* The axis that a transform makes of `axis` in `signal`, and the one that undoing it gives back. */
struct axis axis_transformed(const struct signal *signal, struct axis axis, struct bins bins, bool of_real);
struct axis axis_restored(struct axis spectrum);

/* Index i has the coordinate label.step * (first + i), less label.step * length from index `wrap` on. */
void axis_numbering(const struct axis *axis, int64_t *first, int64_t *wrap);

/* Fails unless it is a short word. */
int axis_name_set(struct axis_label *label, const char *name, struct error *error);

const char *axis_unit_name(enum axis_unit unit);
int axis_unit_parse(const char *name, enum axis_unit *unit, struct error *error);
const char *signal_unit_name(enum signal_unit unit);
int signal_unit_parse(const char *name, enum signal_unit *unit, struct error *error);
