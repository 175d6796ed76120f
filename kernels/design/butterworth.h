/* Butterworth filters, with the response that scipy.signal.butter gives them. */
#pragma once

#include "kernels/design/biquads.h"
#include "kernels/design/passband.h"

#define BUTTERWORTH_MOST_ORDER 32

/* A band's filter has twice `order` poles. */
void butterworth(struct passband band, int order, struct biquads *filter);
