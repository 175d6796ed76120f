/* Polynomials that stand for a smooth function on [-1/2, 1/2]. They meet it at Chebyshev's nodes. */
#pragma once

#define POLYNOMIAL_MOST_TERMS 16

double polynomial_node(int index, int terms);

/* Turns the function's values at the nodes into the coefficients of 1, u, u^2 and so on, in place. */
void polynomial_fit(double *values, int terms);

/* The largest error, for a sine of amplitude 1 that turns so far across the interval. */
double polynomial_error(double radians, int terms);
