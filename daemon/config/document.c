#include "daemon/config/document.h"

#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"

#define MOST_DEPTH 8 /* libyaml takes quadratic time over nesting */
#define MOST_KEYS 256

static int report(const yaml_parser_t *parser, const char *text, struct error *error)
{
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t at = 0; at < parser->problem_offset; at++)
            line += text[at] == '\n';
        return error_set(error, -EINVAL, "line %zu: %s; save the file as UTF-8", line, parser->problem);
    }
    error_format(error, -EINVAL, "line %zu: %s", line, parser->problem ? parser->problem : "out of memory");
    if (parser->context)
        error_append(error, " %s that starts on line %zu", parser->context, parser->context_mark.line + 1);
    if (parser->raw_buffer.start && parser->buffer.pointer && *parser->buffer.pointer == '\t')
        error_append(error, "; indent with spaces, not tabs");
    return -EINVAL;
}

static int check_shape(yaml_parser_t *parser, const char *text, struct error *error)
{
    int depth = 0, documents = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return report(parser, text, error);
        size_t line = event.start_mark.line + 1;
        type = event.type;
        yaml_event_delete(&event);
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > MOST_DEPTH)
            return error_set(error, -EINVAL, "line %zu: nesting is past the limit of %d levels", line,
                             MOST_DEPTH);
        if (documents > 1)
            return error_set(error, -EINVAL, "line %zu: a second document starts; remove the '---'", line);
    }
    return 0;
}

int document_open(struct document *document, const char *text, size_t bytes, struct error *error)
{
    document->error = error;
    if (bytes > DOCUMENT_MOST_BYTES)
        return error_set(error, -E2BIG, "the file is past the limit of %s",
                         quantity_bytes_text(DOCUMENT_MOST_BYTES).text);
    int status = 0;
    for (int pass = 0; pass < 2 && status == 0; pass++) {
        yaml_parser_t parser;
        if (!yaml_parser_initialize(&parser))
            return error_out_of_memory(error);
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, bytes);
        if (pass == 0)
            status = check_shape(&parser, text, error);
        else if (!yaml_parser_load(&parser, &document->yaml))
            status = report(&parser, text, error);
        yaml_parser_delete(&parser);
    }
    return status;
}

void document_close(struct document *document)
{
    yaml_document_delete(&document->yaml);
}

int document_blame(struct document *document, const yaml_node_t *node)
{
    error_prefix(document->error, "line %zu: ", node->start_mark.line + 1);
    return -EINVAL;
}

const char *document_text(struct document *document, yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE &&
        strlen((const char *)node->data.scalar.value) == node->data.scalar.length)
        return (const char *)node->data.scalar.value;
    error_format(document->error, -EINVAL, "a single value is needed here");
    document_blame(document, node);
    return NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "?";
    return !node || !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0;
}

int document_pairs(struct document *document, yaml_node_t *node, yaml_node_pair_t **pairs)
{
    if (is_null(node))
        return 0;
    if (node->type != YAML_MAPPING_NODE)
        return document_fail(document, node,
                             "'key: value' pairs are needed here, with a space after each colon");
    *pairs = node->data.mapping.pairs.start;
    ptrdiff_t count = node->data.mapping.pairs.top - *pairs;
    if (count > MOST_KEYS)
        return document_fail(document, node, "%td keys are past the limit of %d", count, MOST_KEYS);
    for (int i = 0; i < count; i++) {
        yaml_node_t *key = document_node(document, (*pairs)[i].key);
        const char *name = document_text(document, key);
        if (!name)
            return -EINVAL;
        for (int j = 0; j < i; j++) {
            yaml_node_t *earlier = document_node(document, (*pairs)[j].key);
            if (strcmp(name, (const char *)earlier->data.scalar.value) == 0)
                return document_fail(document, key, "'%.40s' is already set on line %zu", name,
                                     earlier->start_mark.line + 1);
        }
    }
    return (int)count;
}

static int read_value(struct document *document, const struct document_key *key, yaml_node_t *value,
                      void *target)
{
    void *field = (char *)target + key->offset;
    if (key->from_node)
        return key->from_node(document, value, field);
    const char *text = document_text(document, value);
    if (!text)
        return -EINVAL;
    if (key->from_text(is_null(value) ? "" : text, field, document->error) == 0)
        return 0;
    error_prefix(document->error, "%s: ", key->name);
    return document_blame(document, value);
}

int document_read(struct document *document, yaml_node_t *node, const struct document_key *keys, void *target)
{
    yaml_node_pair_t *pairs = NULL;
    int count = document_pairs(document, node, &pairs);
    for (int i = 0; i < count; i++) {
        yaml_node_t *name = document_node(document, pairs[i].key);
        struct suggestion suggestion = {.typed = (const char *)name->data.scalar.value};
        const struct document_key *key = keys;
        for (; key->name && strcmp(key->name, suggestion.typed) != 0; key++)
            suggestion_offer(&suggestion, key->name);
        if (!key->name) {
            error_format(document->error, -EINVAL, "unknown key '%.40s'", suggestion.typed);
            suggestion_append(&suggestion, document->error);
            return document_blame(document, name);
        }
        if (read_value(document, key, document_node(document, pairs[i].value), target) < 0)
            return -EINVAL;
    }
    return count < 0 ? count : 0;
}
