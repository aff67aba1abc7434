#include "trace/pt/dump.h"

#include "trace/place.h"
#include "trace/pt/errata.h"
#include "trace/pt/reader.h"

/* The label of a field that is printed in hex; NULL for one that is not. */
static const struct {
    const char *name, *payload, *detail;
} spellings[PT_KINDS] = {
    [PT_PAD] = { .name = "PAD" },
    [PT_TNT] = { .name = "TNT" },
    [PT_TIP] = { .name = "TIP" },
    [PT_TIP_PGE] = { .name = "TIP.PGE" },
    [PT_TIP_PGD] = { .name = "TIP.PGD" },
    [PT_FUP] = { .name = "FUP" },
    [PT_MODE_EXEC] = { .name = "MODE.Exec" },
    [PT_MODE_TSX] = { .name = "MODE.TSX" },
    [PT_PSB] = { .name = "PSB" },
    [PT_PSBEND] = { .name = "PSBEND" },
    [PT_OVF] = { .name = "OVF" },
    [PT_TRACESTOP] = { .name = "TraceStop" },
    [PT_PIP] = { .name = "PIP" },
    [PT_VMCS] = { "VMCS", .payload = "" },
    [PT_TSC] = { "TSC", .payload = "" },
    [PT_TMA] = { "TMA", "ctc=", "fc=" },
    [PT_MTC] = { "MTC", .payload = "" },
    [PT_CYC] = { "CYC", .payload = "" },
    [PT_CBR] = { "CBR", .payload = "" },
    [PT_PTW] = { "PTW", "", "size=" },
    [PT_EXSTOP] = { .name = "EXSTOP" },
    [PT_MWAIT] = { "MWAIT", .payload = "" },
    [PT_PWRE] = { "PWRE", .payload = "" },
    [PT_PWRX] = { "PWRX", .payload = "" },
    [PT_BBP] = { "BBP", "type=", "size=" },
    [PT_BIP] = { "BIP", "", "id=" },
    [PT_BEP] = { .name = "BEP" },
    [PT_CFE] = { "CFE", "vector=", "type=" },
    [PT_EVD] = { "EVD", "", "type=" },
    [PT_TRIG] = { "TRIG", "instructions=", "triggers=" },
    [PT_MNT] = { "MNT", .payload = "" },
    [PT_SPOILT] = { .name = "spoilt by an erratum" },
};

static void write_field(struct writer *writer, const char *label, uint64_t value)
{
    if (!label)
        return;
    write_char(writer, ' ');
    write_string(writer, label);
    write_string(writer, "0x");
    write_hex(writer, value);
}

static void write_outcomes(struct writer *writer, const struct pt_packet *tnt)
{
    write_char(writer, ' ');
    for (unsigned i = 0; i < tnt->detail; i++)
        write_char(writer, tnt->payload >> i & 1 ? 'T' : 'N');
}

static bool holds_ip(const struct pt_packet *packet)
{
    return packet->kind >= PT_TIP && packet->kind <= PT_FUP;
}

void pt_write_packet(struct writer *writer, const struct pt_packet *packet, uint64_t ip)
{
    static const char *const transaction_states[] = { " outside", " inside", " aborted" };
    write_string(writer, spellings[packet->kind].name);
    write_field(writer, spellings[packet->kind].payload, packet->payload);
    write_field(writer, spellings[packet->kind].detail, packet->detail);
    if (packet->kind == PT_TNT) {
        write_outcomes(writer, packet);
    } else if (holds_ip(packet) && packet->detail) {
        write_field(writer, "", ip);
    } else if (holds_ip(packet)) {
        write_string(writer, " no IP");
    } else if (packet->kind == PT_MODE_EXEC) {
        write_format(writer, " %u-bit%s", (unsigned)packet->payload, packet->detail ? " IF" : "");
    } else if (packet->kind == PT_MODE_TSX) {
        write_string(writer, transaction_states[packet->payload]);
    } else if (packet->kind == PT_PIP) {
        write_field(writer, "cr3=", packet->payload >> 1 << 5);
        write_string(writer, packet->payload & 1 ? " guest" : "");
    }
    write_string(writer, packet->has_fup ? " with FUP" : "");
}

/* Starts the line for the bytes from `from` up to `to`. */
static void write_place(struct writer *writer, struct pt_reader from, const struct pt_reader *to)
{
    uint64_t file_offset = pt_reader_file_offset(&from), size = to->passed - from.passed;
    uint8_t bytes[SHOWN_PACKET_BYTES];
    for (size_t i = 0; i < MIN(size, sizeof bytes); i++, pt_reader_skip(&from, 1))
        bytes[i] = *pt_reader_bytes(&from);
    write_packet_place(writer, file_offset, bytes, size);
}

static void skip_pads(struct pt_reader *reader)
{
    while (pt_reader_left(reader) && !*pt_reader_bytes(reader))
        pt_reader_skip(reader, 1);
}

/* Returns why it stopped. */
static enum pt_status dump_packets(struct pt_reader *reader, struct writer *writer)
{
    for (uint64_t last_ip = 0; !writer->error; write_char(writer, '\n')) {
        struct pt_reader start = *reader;
        struct pt_packet packet;
        enum pt_status status = pt_reader_next(reader, &packet);
        if (status != PT_OK)
            return status;
        if (packet.kind == PT_PAD)
            skip_pads(reader);
        else if (packet.kind == PT_PSB || packet.kind == PT_OVF)
            last_ip = 0;
        else if (holds_ip(&packet))
            last_ip = pt_expand_ip(last_ip, &packet);
        write_place(writer, start, reader);
        pt_write_packet(writer, &packet, last_ip);
    }
    return PT_END;
}

static uint64_t skip_to_psb(struct pt_reader *reader, const char *reason, struct writer *writer)
{
    struct pt_reader start = *reader;
    pt_reader_find_psb(reader, UINT64_MAX);
    uint64_t skipped = reader->passed - start.passed;
    if (skipped) {
        write_place(writer, start, reader);
        write_format(writer, "%s: %llu bytes skipped\n", reason, (unsigned long long)skipped);
    }
    return skipped;
}

static uint64_t dump_run(struct pt_reader *reader, struct writer *writer)
{
    skip_pads(reader);
    uint64_t skipped = skip_to_psb(reader, "no PSB yet", writer);
    for (enum pt_status status; (status = dump_packets(reader, writer)) != PT_END;)
        skipped += skip_to_psb(reader, status == PT_BAD ? "bad packet" : "packet cut short", writer);
    return skipped;
}

uint64_t pt_dump_stream(const struct recording *recording, const struct trace_stream *stream,
                        struct writer *writer)
{
    if (!stream->extents.count)
        return 0;
    struct pt_reader reader =
        pt_reader_at(stream, (struct stream_position){ 0 }, pt_errata_of(&recording->cpu));
    uint64_t skipped = dump_run(&reader, writer);
    while (!writer->error && pt_reader_next_run(&reader)) {
        write_string(writer, "trace was lost here\n");
        skipped += dump_run(&reader, writer);
    }
    return skipped;
}
