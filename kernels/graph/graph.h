/* A plan's stages. Each has one output, and its index stands for that output too. */
#pragma once

#include "kernels/graph/stage.h"

#define MOST_PORTS 16 /* inputs of a plan, and outputs */

/* The inputs come first, and every stage comes after its sources. No stage reads one of the outputs. */
struct graph {
    struct stage *stages;
    int count;
    int input_count;
    uint8_t outputs[MOST_PORTS];
    int output_count;
};

/* Fills in the items that each stage gives, from those of the inputs, which are already there. A join is as
 * long as its shortest source. Where an input's length is ENDLESS, the others are only upper bounds, and
 * become exact when it ends. */
void graph_lengths(const struct graph *graph, int64_t *lengths);

/* How many stages read the output of `stage`. Being an output of the plan counts as one more. */
int graph_reader_count(const struct graph *graph, int stage);

/* The stage that is the only reader, or -1. */
int graph_only_reader(const struct graph *graph, int stage);

/* The input that `stage` descends from through each first source, and the items that it gives for each item
 * of that input. */
int graph_main_input(const struct graph *graph, int stage);
double graph_ratio(const struct graph *graph, int stage);

/* Gives each stage its pace, from those of the inputs. */
void graph_set_paces(struct graph *graph);

/* Asserts all that this file and stage.h promise. */
void graph_assert_sound(const struct graph *graph);
