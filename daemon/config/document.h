/* A YAML file, walked against tables of keys. Every error names its line. */
#pragma once

#include <yaml.h>

#include "base/error.h"

#define DOCUMENT_MOST_BYTES MIB

struct document {
    yaml_document_t yaml;
    struct error *error;
};

/* One key of a mapping. Either function reads its value into the field `offset` bytes into the target. */
struct document_key {
    const char *name;
    size_t offset;
    int (*from_text)(const char *text, void *field, struct error *error);
    int (*from_node)(struct document *document, yaml_node_t *node, void *field);
};

int document_open(struct document *document, const char *text, size_t bytes, struct error *error);
void document_close(struct document *document);

/* Reads a mapping, which may be NULL or left empty. `keys` ends with {0}. */
int document_read(struct document *document, yaml_node_t *node, const struct document_key *keys,
                  void *target);

/* The pairs of such a mapping, once its keys are known to be distinct words. Returns how many. */
int document_pairs(struct document *document, yaml_node_t *node, yaml_node_pair_t **pairs);

/* NULL, with an error, unless the node is one value. */
const char *document_text(struct document *document, yaml_node_t *node);

/* Puts the node's line in front of the error that is already set, and returns -EINVAL. */
int document_blame(struct document *document, const yaml_node_t *node);

#define document_fail(document, node, ...)                                                                   \
    (error_format((document)->error, -EINVAL, __VA_ARGS__), document_blame(document, node), -EINVAL)

static inline yaml_node_t *document_node(struct document *document, int index)
{
    return yaml_document_get_node(&document->yaml, index);
}
