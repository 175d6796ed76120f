#include "kernels/design/polynomial.h"

#include <math.h>

double polynomial_node(int index, int terms)
{
    return cos(M_PI * (index + 0.5) / terms) / 2;
}

/* Newton's divided differences, and then his form multiplied out. */
void polynomial_fit(double *values, int terms)
{
    double nodes[POLYNOMIAL_MOST_TERMS] = {0};
    for (int i = 0; i < terms; i++)
        nodes[i] = polynomial_node(i, terms);
    for (int order = 1; order < terms; order++)
        for (int i = terms - 1; i >= order; i--)
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order]);
    for (int order = terms - 2; order >= 0; order--)
        for (int i = order; i < terms - 1; i++)
            values[i] -= nodes[order] * values[i + 1];
}

double polynomial_error(double radians, int terms)
{
    return 2 * pow(radians / 4, terms) / tgamma(terms + 1);
}
