/* The low-pass filter of firwin.h as a function of continuous time, which is its limit at high rates. Times
 * are in items, and frequencies in cycles for each item. */
#pragma once

struct kaiser_sinc {
    double cutoff;
    double half_length; /* it is 0 beyond this, on either side */
    double beta;
};

/* With a transition of `width` around the cutoff. */
struct kaiser_sinc kaiser_sinc_design(double cutoff, double width, double attenuation_db);

/* Unscaled, and continued smoothly past its ends. */
double kaiser_sinc_at(struct kaiser_sinc filter, double time);

/* The integral of that between its ends, which is its gain at 0 Hz. */
double kaiser_sinc_area(struct kaiser_sinc filter);

/* Its gain at a frequency, less its ripples: exactly 1 in the pass band, and 0 in the stop band. */
double kaiser_sinc_gain(struct kaiser_sinc filter, double frequency);
