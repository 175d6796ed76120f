/* Every kind of stage: its constant, and the name from which its runners' names are made. A row NAME needs
 * a function NAME_cpu (cpu/cpu.h) and a constant NAME_cuda (cuda/cuda.h). */
#pragma once

#define EVERY_STAGE(ROW)                                                                                     \
    ROW(STAGE_MAP, map)                                                                                      \
    ROW(STAGE_POLYPHASE, polyphase)                                                                          \
    ROW(STAGE_CONVOLVE, convolve)                                                                            \
    ROW(STAGE_DISCRIMINATE, discriminate)                                                                    \
    ROW(STAGE_FRAME, frame)                                                                                  \
    ROW(STAGE_SPECTRUM, spectrum)                                                                            \
    ROW(STAGE_TRANSFORM, transform)                                                                          \
    ROW(STAGE_PARTIAL, partial)                                                                              \
    ROW(STAGE_TOTAL, total)                                                                                  \
    ROW(STAGE_DELAY, delay)                                                                                  \
    ROW(STAGE_GATHER, gather)                                                                                \
    ROW(STAGE_MIX, mix)                                                                                      \
    ROW(STAGE_COVARIANCE, covariance)                                                                        \
    ROW(STAGE_CFAR, cfar)                                                                                    \
    ROW(STAGE_MAXIMA, maxima)                                                                                \
    ROW(STAGE_MERGE, merge)                                                                                  \
    ROW(STAGE_FORMULA, formula)                                                                              \
    ROW(STAGE_REPEAT, repeat)                                                                                \
    ROW(STAGE_TAKE, take)                                                                                    \
    ROW(STAGE_MOVING, moving)                                                                                \
    ROW(STAGE_MOVING_MEDIAN, moving_median)                                                                  \
    ROW(STAGE_MEDIAN, median)                                                                                \
    ROW(STAGE_OVERLAP, overlap)                                                                              \
    ROW(STAGE_INTERPOLATE, interpolate)                                                                      \
    ROW(STAGE_DELAY_SUM, delay_sum)                                                                          \
    ROW(STAGE_TRACK, track)                                                                                  \
    ROW(STAGE_FOLD, fold)                                                                                    \
    ROW(STAGE_RECEIVERS, receivers)                                                                          \
    ROW(STAGE_UNPACK, unpack)                                                                                \
    ROW(STAGE_PACK, pack)

#define STAGE_CONSTANT(kind, name) kind,

enum stage_kind {
    EVERY_STAGE(STAGE_CONSTANT) STAGE_KINDS,
    STAGE_INPUT, /* stands for an input of the plan, and is never run */
};
