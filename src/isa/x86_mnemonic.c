/* Zydis has names of its own for conditions, and its AT&T style adds size suffixes that no assembler takes.
 * People read the names that compilers and objdump write, so those are made here. */
#include "isa/spelling.h"

#include "base/macros.h"

#include <stdio.h>
#include <string.h>

struct renaming {
    const char *zydis, *usual;
};

static const struct renaming conditions[] = {
    { "z", "e" }, { "nz", "ne" }, { "nb", "ae" }, { "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
};

static const struct renaming att_names[] = {
    { "cbw", "cbtw" },     { "cwde", "cwtl" },  { "cdqe", "cltq" },    { "cwd", "cwtd" },
    { "cdq", "cltd" },     { "cqo", "cqto" },   { "pushfq", "pushf" }, { "popfq", "popf" },
    { "pushfd", "pushf" }, { "popfd", "popf" }, { "iretd", "iret" },
};

/* With a register other than the top as their destination, AT&T swaps these. */
static const struct renaming att_x87_reversals[] = {
    { "fsub", "fsubr" }, { "fsubr", "fsub" }, { "fsubp", "fsubrp" }, { "fsubrp", "fsubp" },
    { "fdiv", "fdivr" }, { "fdivr", "fdiv" }, { "fdivp", "fdivrp" }, { "fdivrp", "fdivp" },
};

/* These take a suffix for a memory operand unless a register gives its size. */
static const char sized_by_register[] =
    " add adc and cmp or sbb sub xor test mov inc dec neg not mul imul div "
    "idiv bt bts btr btc nop ptwrite ";
/* No register gives the size of these. */
static const char sized_by_suffix[] =
    " rol ror rcl rcr shl shr sar crc32 cvtsi2sd cvtsi2ss vcvtsi2sd vcvtsi2ss "
    "vcvtusi2sd vcvtusi2ss ";
/* These put a vector of any length into an XMM or mask register. */
static const char narrowing[] = " vcvtpd2ps vcvtpd2dq vcvttpd2dq vcvtpd2udq vcvttpd2udq vcvtqq2ps vcvtuqq2ps "
                                "vfpclassps vfpclasspd ";

static const char *renamed(const struct renaming *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].zydis, name) == 0)
            return table[i].usual;
    return name;
}

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static const char *integer_suffix(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static const char *x87_suffix(const char *name, const ZydisDecodedOperand *memory)
{
    if (name[1] == 'i')
        return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
    return memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32   ? "s"
           : memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64 ? "l"
           : memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT80 ? "t"
                                                                : "";
}

static const char *att_suffix(const char *name, const ZydisDecodedInstruction *decoded,
                              const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *memory = NULL;
    bool has_register = false;
    for (size_t i = 0; i < decoded->operand_count_visible; i++) {
        has_register |= operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            memory = &operands[i];
    }
    if (!memory)
        return "";
    if (decoded->meta.category == ZYDIS_CATEGORY_X87_ALU)
        return x87_suffix(name, memory);
    if ((!has_register && is_listed(sized_by_register, name)) || is_listed(sized_by_suffix, name))
        return integer_suffix(memory->size);
    if (*name != 'v' || decoded->avx.broadcast.mode || !is_listed(narrowing, name))
        return "";
    return memory->size == 128 ? "x" : memory->size == 256 ? "y" : name[1] == 'f' ? "z" : "";
}

static void name_in_att(const char *name, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands, char out[LONGEST_X86_MNEMONIC])
{
    ZydisInstructionCategory category = decoded->meta.category;
    size_t size = strlen(name);
    bool is_string = category == ZYDIS_CATEGORY_STRINGOP || category == ZYDIS_CATEGORY_IOSTRINGOP;
    bool extends = decoded->mnemonic == ZYDIS_MNEMONIC_MOVZX || decoded->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
                   (decoded->mnemonic == ZYDIS_MNEMONIC_MOVSXD && operands[0].size == 64);
    if (category == ZYDIS_CATEGORY_X87_ALU && decoded->raw.modrm.mod == 3 && decoded->opcode >= 0xdc)
        name = renamed(att_x87_reversals, LENGTH_OF(att_x87_reversals), name);
    else if (!decoded->operand_count_visible)
        name = renamed(att_names, LENGTH_OF(att_names), name);
    if (extends)
        snprintf(out, LONGEST_X86_MNEMONIC, "%.4s%s%s", name, integer_suffix(operands[1].size),
                 integer_suffix(operands[0].size));
    else if (is_string && name[size - 1] == 'd')
        snprintf(out, LONGEST_X86_MNEMONIC, "%.*sl", (int)size - 1, name);
    else
        snprintf(out, LONGEST_X86_MNEMONIC, "%s%s", name, att_suffix(name, decoded, operands));
}

bool x86_mnemonic(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands, bool intel,
                  char out[LONGEST_X86_MNEMONIC])
{
    const char *name = ZydisMnemonicGetString(decoded->mnemonic);
    ZydisInstructionCategory category = decoded->meta.category;
    int stem = category == ZYDIS_CATEGORY_CMOV ? 4 : category == ZYDIS_CATEGORY_SETCC ? 3 : *name == 'j';
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return false;
    if (stem)
        snprintf(out, LONGEST_X86_MNEMONIC, "%.*s%s", stem, name,
                 renamed(conditions, LENGTH_OF(conditions), name + stem));
    else if (decoded->raw.imm[0].size == 64 || decoded->raw.disp.size == 64)
        snprintf(out, LONGEST_X86_MNEMONIC, "movabs");
    else if (intel)
        return false;
    else
        name_in_att(name, decoded, operands, out);
    return true;
}
