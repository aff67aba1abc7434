#include "isa/spelling.h"

#include "base/macros.h"

#include <string.h>

void x86_speller_init(struct x86_speller *speller, bool intel)
{
    const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        { ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
        { ZYDIS_FORMATTER_PROP_FORCE_SIZE, intel },
        { ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
        { ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED },
    };
    speller->intel = intel;
    ZydisFormatterInit(&speller->formatter, intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < LENGTH_OF(settings); i++)
        ZydisFormatterSetProperty(&speller->formatter, settings[i].property, settings[i].value);
}

static bool decode(enum isa isa, const uint8_t *bytes, size_t size, ZydisDecodedInstruction *decoded,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    if (isa == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (isa == ISA_X86_32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, decoded, operands));
}

static void append(char *text, size_t capacity, const char *more)
{
    size_t used = strlen(text), size = strnlen(more, capacity - 1 - used);
    memcpy(text + used, more, size);
    text[used + size] = '\0';
}

/* Operands are joined by a bare comma, as objdump and perf join them. `mnemonic` may be NULL. */
static void join_tokens(ZydisFormatterTokenConst *token, const char *mnemonic, bool starred,
                        struct instruction_text *text)
{
    bool in_operands = false, past_mnemonic = false;
    ZydisTokenType type, previous = ZYDIS_TOKEN_INVALID;
    ZyanConstCharPointer value;
    do {
        ZydisFormatterTokenGetValue(token, &type, &value);
        if (past_mnemonic && !in_operands && type == ZYDIS_TOKEN_WHITESPACE) {
            in_operands = true;
            append(text->operands, sizeof text->operands, starred ? "*" : "");
        } else if (!in_operands) {
            append(text->mnemonic, sizeof text->mnemonic,
                   mnemonic && type == ZYDIS_TOKEN_MNEMONIC ? mnemonic : value);
        } else if (type != ZYDIS_TOKEN_WHITESPACE || previous != ZYDIS_TOKEN_DELIMITER) {
            append(text->operands, sizeof text->operands, value);
        }
        past_mnemonic |= type == ZYDIS_TOKEN_MNEMONIC;
        previous = type;
    } while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

static void find_reference(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                           uint64_t address, struct instruction_text *text)
{
    for (size_t i = 0; i < decoded->operand_count_visible && !text->has_reference; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        ZyanU64 reference = 0;
        text->has_reference = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                              operand->mem.segment != ZYDIS_REGISTER_FS &&
                              operand->mem.segment != ZYDIS_REGISTER_GS &&
                              ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(decoded, operand, address, &reference));
        text->reference = reference;
    }
}

bool x86_spell(const struct x86_speller *speller, enum isa isa, const uint8_t *bytes,
               const struct instruction *instruction, uint64_t address, struct instruction_text *text)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisFormatterTokenConst *tokens;
    char buffer[512], mnemonic[LONGEST_X86_MNEMONIC];
    if (!decode(isa, bytes, instruction->length, &decoded, operands))
        return false;
    /* The register field of a long NOP means nothing, and no assembler takes it. */
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
        decoded.operand_count_visible = MIN(decoded.operand_count_visible, 1);
    if (!ZYAN_SUCCESS(ZydisFormatterTokenizeInstruction(&speller->formatter, &decoded, operands,
                                                        decoded.operand_count_visible, buffer, sizeof buffer,
                                                        address, &tokens, NULL)))
        return false;
    /* Zydis leaves out the star that AT&T syntax puts before an indirect target. */
    bool is_transfer = decoded.mnemonic == ZYDIS_MNEMONIC_JMP || decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
    bool is_indirect =
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER || operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    bool is_renamed = x86_mnemonic(&decoded, operands, speller->intel, mnemonic);
    join_tokens(tokens, is_renamed ? mnemonic : NULL, !speller->intel && is_transfer && is_indirect, text);
    find_reference(&decoded, operands, address, text);
    return true;
}
