#include "isa/x86.h"

#include <Zydis/Zydis.h>

static enum branch_kind near_or_far(const ZydisDecodedInstruction *decoded, enum branch_kind near,
                                    enum branch_kind far)
{
    return decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? far : near;
}

static enum branch_kind branch_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return near_or_far(decoded, BRANCH_JUMP, BRANCH_FAR_JUMP);
    case ZYDIS_MNEMONIC_CALL:
        return near_or_far(decoded, BRANCH_CALL, BRANCH_FAR_CALL);
    case ZYDIS_MNEMONIC_RET:
        return near_or_far(decoded, BRANCH_RETURN, BRANCH_FAR_RETURN);
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return BRANCH_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return BRANCH_SYSRET;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return BRANCH_INTERRUPT;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return BRANCH_INTERRUPT_RETURN;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return BRANCH_VM_ENTRY;
    /* Zydis files these under branches, but an abort reaches the trace as an asynchronous event. */
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
        return BRANCH_NONE;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? BRANCH_JUMP : BRANCH_NONE;
    }
}

bool x86_decode_fully(enum isa isa, const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *out)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth stack;
    } modes[] = {
        [ISA_X86_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
        [ISA_X86_32] = { ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32 },
        [ISA_X86_16] = { ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16 },
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, modes[isa].mode, modes[isa].stack);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
        return false;

    *out = (struct instruction){ .length = decoded.length,
                                 .branch = (uint8_t)branch_of(&decoded),
                                 .target_isa = (uint8_t)isa };
    if (out->branch == BRANCH_NONE)
        return true;
    out->conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
    out->indirect = !decoded.raw.imm[0].is_relative;
    if (!out->indirect)
        out->target = address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
    if (isa != ISA_X86_64)
        out->target &= UINT32_MAX;
    return true;
}
