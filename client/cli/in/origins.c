/* Where each fact about an input came from, for the summary. */
#include <stdio.h>

#include "client/cli/common/utc.h"
#include "client/cli/in/input.h"

static void put_fact(const struct input *input, enum fact fact, FILE *text)
{
    if (fact == FACT_FORMAT)
        fprintf(text, "format%s%s", input->format_is_own ? "" : " ",
                input->format_is_own ? "" : input->format);
    else if (fact == FACT_RATE)
        fprintf(text, "rate %.12g Hz", input->rate_hz);
    else if (fact == FACT_CENTER)
        fprintf(text, "centre %.12g Hz", input->center_hz);
    else
        fprintf(text, "time %s", utc_text(input->utc_ns).text);
}

void input_put_origins(const struct input *input, bool is_named, FILE *text)
{
    static const char *const names[] = {
        [FROM_NAME] = "the name", [FROM_HEADER] = "the header", [FROM_OPTION] = "options"};
    for (enum origin origin = FROM_NAME; origin <= FROM_OPTION; origin++) {
        int count = 0;
        for (enum fact fact = 0; fact < FACTS; fact++) {
            if (input->origins[fact] != origin)
                continue;
            if (count++ == 0)
                fprintf(text, "; %s%sfrom %s: ", is_named ? input->port : "", is_named ? ", " : "",
                        names[origin]);
            else
                fputs(", ", text);
            put_fact(input, fact, text);
        }
    }
    if (input->contents && input->contents->put_counts) {
        fprintf(text, "; %s%s", is_named ? input->port : "", is_named ? ": " : "");
        input->contents->put_counts(input, text);
    }
}
