/* The register fields that decoding depends on, by the names of the ETMv4 and ETE specifications. */
#include "trace/coresight/packet.h"

enum {
    CONFIGR_INSTP0 = 3 << 1,
    CONFIGR_CCI = 1 << 4,
    CONFIGR_CID = 1 << 6,
    CONFIGR_VMID = 1 << 7,
    CONFIGR_COND = 7 << 8,
    CONFIGR_TS = 1 << 11,
    CONFIGR_RS = 1 << 12,
    CONFIGR_VMIDOPT = 1 << 15,
    IDR0_COMMOPT = 1 << 29,
    IDR0_COMMTRANS = 1 << 30,
    IDR2_CIDSIZE_SHIFT = 5,
    IDR2_VMIDSIZE_SHIFT = 10,
    IDR2_WFXMODE_SHIFT = 31,
    FIRST_VERSION_WITH_WFXMODE = 0x43,
};

static uint8_t id_size(uint32_t trcidr2, unsigned shift)
{
    uint32_t size = trcidr2 >> shift & 31;
    return size <= sizeof(uint32_t) ? (uint8_t)size : 0;
}

struct etm_config etm_config_of(const struct coresight_source *source)
{
    uint32_t configr = source->trcconfigr;
    bool ete = source->protocol == CORESIGHT_ETE;
    bool has_wfxmode = ete || (source->trcidr1 >> 4 & 0xff) >= FIRST_VERSION_WITH_WFXMODE;
    uint8_t vmid_size = id_size(source->trcidr2, IDR2_VMIDSIZE_SHIFT);
    /* A kernel at EL2 keeps the tid in CONTEXTIDR_EL2, which is traced as a 32-bit VMID. */
    bool tid_in_vmid = configr & CONFIGR_VMID && (configr & CONFIGR_VMIDOPT || vmid_size == 4);
    return (struct etm_config){
        .ete = ete,
        .m_profile = source->m_profile,
        .cycle_counts = configr & CONFIGR_CCI,
        .timestamps = configr & CONFIGR_TS,
        .return_stack = configr & CONFIGR_RS,
        .cycle_counts_commit = !(source->trcidr0 & IDR0_COMMOPT),
        .wait_takes_atom = has_wfxmode && source->trcidr2 >> IDR2_WFXMODE_SHIFT,
        .transaction_start_is_p0 = !(source->trcidr0 & IDR0_COMMTRANS),
        .conditionals = !ete && configr & CONFIGR_COND,
        .data_trace = !ete && configr & CONFIGR_INSTP0,
        .tid_in_vmid = tid_in_vmid,
        .tid_in_context_id = !tid_in_vmid && configr & CONFIGR_CID,
        .vmid_size = vmid_size,
        .context_id_size = id_size(source->trcidr2, IDR2_CIDSIZE_SHIFT),
        .speculation_depth = source->trcidr8,
    };
}
