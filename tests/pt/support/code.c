#include "pt/support/code.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "support/test.h"

#include <elf.h>

struct encoding {
    enum op op;
    uint8_t weight;
    uint8_t bits; /* the only mode it is for; 0 for both */
    uint8_t size;
    const char *bytes; /* a direct branch has its displacement after these */
};

static const struct encoding encodings[] = {
    { OP_PLAIN, 30, 0, 1, "\x90" },
    { OP_PLAIN, 20, 0, 2, "\x01\xd8" },
    { OP_PLAIN, 10, 0, 5, "\xb8\xc3\xe8\x74\xeb" },
    { OP_PLAIN, 4, 0, 2, "\xf3\xa4" },
    { OP_PLAIN, 10, 64, 10, "\x48\xb8\x01\x02\x03\x04\xc3\xc3\xc3\xc3" },
    { OP_PLAIN, 10, 32, 1, "\x48" },
    { OP_PTWRITE, 2, 0, 4, "\xf3\x0f\xae\xe0" },
    { OP_XBEGIN, 2, 0, 6, "\xc7\xf8\0\0\0\0" },
    { OP_XEND, 3, 0, 3, "\x0f\x01\xd5" },
    { OP_CALL_NEXT, 2, 0, 5, "\xe8\0\0\0\0" },
    { OP_JUMP, 5, 0, 1, "\xe9" },
    { OP_CALL, 9, 0, 1, "\xe8" },
    { OP_CONDITIONAL, 36, 0, 2, "\x0f\x85" },
    { OP_INDIRECT_JUMP, 3, 0, 2, "\xff\xe0" },
    { OP_INDIRECT_CALL, 3, 0, 2, "\xff\xd0" },
    { OP_RETURN, 6, 0, 1, "\xc3" },
    { OP_RETURN, 2, 0, 3, "\xc2\x08\x00" },
    { OP_FAR_JUMP, 1, 0, 2, "\xff\x28" },
    { OP_SYSCALL, 1, 64, 2, "\x0f\x05" },
    { OP_SYSCALL, 1, 0, 2, "\xcd\x80" },
    { OP_SYSRET, 4, 64, 2, "\x48\xcf" },
    { OP_SYSRET, 4, 64, 3, "\x48\x0f\x07" },
};

static bool is_direct(enum op op)
{
    return op == OP_JUMP || op == OP_CALL || op == OP_CONDITIONAL;
}

static bool suits(const struct encoding *encoding, enum isa isa, enum code_role role)
{
    if (encoding->bits && encoding->bits != (isa == ISA_X86_64 ? 64 : 32))
        return false;
    return role == CODE_KERNEL ? encoding->op != OP_SYSCALL && encoding->op != OP_FAR_JUMP
                               : encoding->op != OP_SYSRET;
}

static const struct encoding *choose_encoding(uint64_t *seed, enum isa isa, enum code_role role)
{
    for (;;) {
        const struct encoding *encoding = &encodings[random_below(seed, LENGTH_OF(encodings))];
        if (suits(encoding, isa, role) && random_below(seed, 40) < encoding->weight)
            return encoding;
    }
}

static const struct encoding *encoding_of(enum op op)
{
    const struct encoding *encoding = encodings;
    while (encoding->op != op)
        encoding++;
    return encoding;
}

static void append(struct random_code *code, const struct encoding *encoding)
{
    struct operation operation = { encoding->op, code->address + code->bytes.count,
                                   .filtered_out = code->traced_size };
    assert_true(vec_push(&code->operations, operation));
    assert_true(vec_append(&code->bytes, (const uint8_t *)encoding->bytes, encoding->size));
    if (is_direct(encoding->op))
        assert_true(vec_append(&code->bytes, (const uint8_t *)"\0\0\0\0", 4));
}

/* A branch that needs no packet goes forward, or to one that does. Most branches are short, which makes
 * loops. */
static size_t choose_target(const struct random_code *code, uint64_t *seed, size_t from)
{
    const struct operation *operations = code->operations.items;
    uint32_t count = (uint32_t)code->operations.count;
    for (;;) {
        size_t to = random_below(seed, 3) ? from + random_below(seed, 24) - 12 : random_below(seed, count);
        if (to < count && to != from + 1 &&
            (to > from || operations[from].op == OP_CONDITIONAL || operations[to].op >= OP_CONDITIONAL))
            return to;
    }
}

static void link_branches(struct random_code *code, uint64_t *seed)
{
    vec_each(operation, &code->operations) {
        if (!is_direct(operation->op))
            continue;
        operation->target = choose_target(code, seed, (size_t)(operation - code->operations.items));
        uint64_t end = operation[1].address;
        uint32_t displacement = htole32((uint32_t)(code->operations.items[operation->target].address - end));
        memcpy(code->bytes.items + (end - code->address) - 4, &displacement, 4);
    }
}

static const char *write_elf(const struct random_code *code, const char *name)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } start = {
        { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
          ET_EXEC,
          EM_X86_64,
          EV_CURRENT,
          .e_phoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_phentsize = sizeof(Elf64_Phdr),
          .e_phnum = 1 },
        { PT_LOAD, PF_R | PF_X, CODE_FILE_OFFSET, code->address, code->address, code->bytes.count,
          code->bytes.count, 0x1000 },
    };
    uint8_t *file = calloc(1, CODE_FILE_OFFSET + code->bytes.count);
    assert_non_null(file);
    memcpy(file, &start, sizeof start);
    memcpy(file + CODE_FILE_OFFSET, code->bytes.items, code->bytes.count);
    const char *path = scratch_file(name, file, CODE_FILE_OFFSET + code->bytes.count);
    free(file);
    return path;
}

static void append_stretch(struct random_code *code, uint64_t *seed, enum code_role role, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        /* Now and then, more straight code than one range holds. */
        for (uint32_t run = random_below(seed, 400) ? 0 : 300; run; run--)
            append(code, encoding_of(OP_PLAIN));
        append(code, choose_encoding(seed, code->isa, role));
    }
    append(code, encoding_of(role == CODE_KERNEL ? OP_SYSRET : OP_INDIRECT_JUMP));
}

void random_code_make(struct random_code *code, uint64_t *seed, const char *name, uint64_t address,
                      enum isa isa, enum code_role role)
{
    *code = (struct random_code){ .address = address, .isa = isa };
    append_stretch(code, seed, role, 30 + random_below(seed, 300));
    code->traced_size = code->bytes.count;
    if (role == CODE_USER_FILTERED)
        append_stretch(code, seed, role, 30);
    link_branches(code, seed);
    code->path = write_elf(code, name);
}

void random_code_free(struct random_code *code)
{
    vec_free(&code->operations);
    vec_free(&code->bytes);
}

static int compare_address(const void *address, const void *operation)
{
    return COMPARE(*(const uint64_t *)address, ((const struct operation *)operation)->address);
}

bool random_code_find(const struct random_code *code, uint64_t address, size_t *index)
{
    const struct operation *found =
        bsearch(&address, code->operations.items, code->operations.count, sizeof *found, compare_address);
    if (found)
        *index = (size_t)(found - code->operations.items);
    return found;
}
