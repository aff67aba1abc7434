/* Build IDs, and what stands for one in a file that has none. */
#pragma once

#include "recording/recording.h"

struct build_id_text {
    char text[2 * sizeof(struct build_id){ 0 }.bytes + 1];
};

/* Cut to the 20 bytes that recorders keep, and without the zeros with which they pad a shorter ID. */
struct build_id build_id_from(const void *bytes, size_t size);
struct build_id build_id_of_content(const uint8_t *data, size_t size);
bool build_id_equal(struct build_id a, struct build_id b);
struct build_id_text build_id_text(struct build_id id);
