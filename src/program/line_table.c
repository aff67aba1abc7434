/* DWARF 5, section 6.2. */
#include "program/line_table.h"

#include "base/sort.h"

#include <dwarf.h>

struct line_header {
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;
};

struct sequence {
    uint64_t address;
    size_t first, count;
};

struct line_machine {
    struct line_header header;
    struct line_row state;
    uint64_t lowest_code;
    line_list rows;
    size_t first; /* of the rows of the open sequence */
    VEC(struct sequence) sequences;
};

static const struct line_row initial_state = { .file = 1, .line = 1 };

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) ? value | ~UINT64_C(0x7f) << shift : value;
    }
    cursor->overrun = true;
    return 0;
}

/* Leaves `unit` over the opcodes. */
static bool read_header(struct cursor *unit, struct line_header *header)
{
    uint64_t length = cursor_u32(unit);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    *unit = cursor_split(unit, offset_size == 8 ? cursor_u64(unit) : length);
    uint16_t version = cursor_u16(unit);
    if (version >= 5)
        cursor_u16(unit); /* the sizes of an address and a segment selector */
    struct cursor fields = cursor_split(unit, cursor_uint(unit, offset_size));
    header->instruction_size = cursor_u8(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_take(&fields, header->opcode_base - UINT64_C(1));
    return !fields.overrun && header->line_range && version >= 2 && version <= 5;
}

static bool emit(struct line_machine *machine)
{
    struct line_row row = machine->state;
    machine->state.discriminator = 0;
    if (machine->rows.count > machine->first && vec_last(&machine->rows)->address == row.address)
        machine->rows.count--;
    return vec_push(&machine->rows, row);
}

static bool end_sequence(struct line_machine *machine)
{
    machine->state.file = NO_FILE;
    if (!emit(machine))
        return false;
    struct sequence sequence = { machine->rows.items[machine->first].address, machine->first,
                                 machine->rows.count - machine->first };
    bool live = sequence.address >= machine->lowest_code && sequence.address < machine->state.address;
    machine->state = initial_state;
    machine->first = machine->rows.count;
    return !live || vec_push(&machine->sequences, sequence);
}

static bool run_extended(struct line_machine *machine, struct cursor *code)
{
    struct cursor operands = cursor_split(code, read_leb128(code, false));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address && cursor_left(&operands) <= 8)
        machine->state.address = cursor_uint(&operands, cursor_left(&operands));
    else if (opcode == DW_LNE_set_discriminator)
        machine->state.discriminator = (uint32_t)read_leb128(&operands, false);
    return opcode != DW_LNE_end_sequence || end_sequence(machine);
}

static bool run_opcode(struct line_machine *machine, struct cursor *code)
{
    const struct line_header *header = &machine->header;
    struct line_row *state = &machine->state;
    uint8_t opcode = cursor_u8(code);
    if (opcode >= header->opcode_base) {
        unsigned special = (unsigned)(opcode - header->opcode_base);
        state->address += special / header->line_range * header->instruction_size;
        state->line += special % header->line_range + (uint32_t)header->line_base;
        return emit(machine);
    }
    switch (opcode) {
    case 0:
        return run_extended(machine, code);
    case DW_LNS_copy:
        return emit(machine);
    case DW_LNS_advance_pc:
        state->address += read_leb128(code, false) * header->instruction_size;
        break;
    case DW_LNS_advance_line:
        state->line += (uint32_t)read_leb128(code, true);
        break;
    case DW_LNS_set_file:
        state->file = (uint32_t)read_leb128(code, false);
        break;
    case DW_LNS_const_add_pc:
        state->address += (255U - header->opcode_base) / header->line_range * header->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += cursor_u16(code);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            read_leb128(code, false);
    }
    return true;
}

/* Of sequences that overlap, as those of folded functions do, the first holds. */
static bool order_sequences(const struct line_machine *machine, line_list *rows)
{
    if (!machine->sequences.count)
        return true;
    uint32_t *order = sort_order(machine->sequences.items, machine->sequences.count, sizeof(struct sequence));
    bool ok = order != NULL;
    for (size_t i = 0; ok && i < machine->sequences.count; i++) {
        const struct sequence *sequence = &machine->sequences.items[order[i]];
        if (!rows->count || vec_last(rows)->address <= sequence->address)
            ok = vec_append(rows, machine->rows.items + sequence->first, sequence->count);
    }
    free(order);
    return ok;
}

bool line_table_read(struct cursor program, uint64_t lowest_code, line_list *rows)
{
    struct line_machine machine = { .state = initial_state, .lowest_code = lowest_code };
    if (!read_header(&program, &machine.header))
        return true;
    bool ok = true;
    while (ok && !program.overrun && cursor_left(&program))
        ok = run_opcode(&machine, &program);
    ok = ok && order_sequences(&machine, rows);
    vec_free(&machine.rows);
    vec_free(&machine.sequences);
    return ok;
}
