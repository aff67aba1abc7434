#include "profile/spe_paths.h"

enum { A64_LENGTH = 4, LONGEST_STRETCH = 4096 * A64_LENGTH };

static bool decode_at(struct image *image, uint64_t address, struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = image_code(image, address, &size);
    return bytes && arm_decode(ISA_A64, bytes, size, address, instruction);
}

/* Where the code starts that runs into `address` without a jump or a return. */
static uint64_t start_of_stretch(struct image *image, uint64_t address)
{
    uint64_t start = address;
    struct instruction before;
    while (start && address - start < LONGEST_STRETCH && decode_at(image, start - A64_LENGTH, &before) &&
           before.branch != BRANCH_JUMP && before.branch != BRANCH_RETURN)
        start -= A64_LENGTH;
    return start;
}

bool spe_path_instructions(struct image *image, const struct count_part *part, instruction_list *instructions)
{
    vec_each(sample, &part->samples) {
        struct instruction last;
        if (sample->address % A64_LENGTH || image_isa(image, sample->address) != ISA_A64 ||
            !decode_at(image, sample->address, &last) || last.branch != BRANCH_JUMP)
            continue;
        struct instruction_count count = { .address = start_of_stretch(image, sample->address),
                                           .executions = sample->count,
                                           .length = A64_LENGTH,
                                           .isa = ISA_A64 };
        for (; count.address <= sample->address; count.address += A64_LENGTH)
            if (!vec_push(instructions, count))
                return false;
    }
    return true;
}
