#include "trace/coresight/dump.h"

#include "trace/coresight/reader.h"
#include "trace/place.h"

#include <inttypes.h>

static const struct {
    const char *name, *value;
} spellings[ETM_KINDS] = {
    [ETM_BAD] = { "BAD", NULL },
    [ETM_PADDING] = { "PADDING", NULL },
    [ETM_ASYNC] = { "A-SYNC", NULL },
    [ETM_DISCARD] = { "DISCARD", NULL },
    [ETM_OVERFLOW] = { "OVERFLOW", NULL },
    [ETM_TRACE_INFO] = { "TRACE-INFO", " depth=" },
    [ETM_TIMESTAMP] = { "TIMESTAMP", " " },
    [ETM_TRACE_ON] = { "TRACE-ON", NULL },
    [ETM_FUNCTION_RETURN] = { "FUNCTION-RETURN", NULL },
    [ETM_EXCEPTION] = { "EXCEPTION", " type=" },
    [ETM_EXCEPTION_RETURN] = { "EXCEPTION-RETURN", NULL },
    [ETM_INSTRUMENTATION] = { "INSTRUMENTATION", " " },
    [ETM_TRANSACTION_START] = { "TRANSACTION-START", NULL },
    [ETM_TRANSACTION_COMMIT] = { "TRANSACTION-COMMIT", NULL },
    [ETM_CYCLE_COUNT] = { "CYCLE-COUNT", " " },
    [ETM_COMMIT] = { "COMMIT", NULL },
    [ETM_CANCEL] = { "CANCEL", NULL },
    [ETM_MISPREDICT] = { "MISPREDICT", NULL },
    [ETM_CONDITIONAL] = { "CONDITIONAL", NULL },
    [ETM_IGNORE] = { "IGNORE", NULL },
    [ETM_EVENT] = { "EVENT", " mask=" },
    [ETM_CONTEXT] = { "CONTEXT", NULL },
    [ETM_TIMESTAMP_MARKER] = { "TIMESTAMP-MARKER", NULL },
    [ETM_ADDRESS] = { "ADDRESS", NULL },
    [ETM_Q] = { "Q", " count=" },
    [ETM_SOURCE_ADDRESS] = { "SOURCE-ADDRESS", NULL },
    [ETM_ATOMS] = { "ATOMS", NULL },
};

static void write_field(struct writer *writer, bool present, const char *label, uint64_t value)
{
    if (!present)
        return;
    write_string(writer, label);
    write_decimal(writer, value);
}

static void write_context(struct writer *writer, const struct etm_context *context)
{
    write_field(writer, true, " EL", context->exception_level);
    write_string(writer, context->aarch64 ? " AArch64" : " AArch32");
    write_string(writer, context->non_secure ? " non-secure" : " secure");
    write_field(writer, context->has_vmid, " vmid=", context->vmid);
    write_field(writer, context->has_context_id, " context=", context->context_id);
}

void etm_write_packet(struct writer *writer, const struct etm_packet *packet)
{
    write_string(writer, spellings[packet->kind].name);
    write_string(writer, packet->atoms.count ? " " : "");
    for (uint32_t i = 0; i < packet->atoms.count; i++)
        write_char(writer, packet->atoms.bits >> i & 1 ? 'E' : 'N');
    write_field(writer, packet->has_value && spellings[packet->kind].value, spellings[packet->kind].value,
                packet->value);
    if (packet->has_address) {
        write_string(writer, " 0x");
        write_hex(writer, packet->address.value);
        write_string(writer, packet->address.thumb ? " T32" : "");
    }
    if (packet->context.present)
        write_context(writer, &packet->context);
    write_field(writer, packet->commit, " commit=", packet->commit);
    write_field(writer, packet->cancel, " cancel=", packet->cancel);
    write_string(writer, packet->mispredict && packet->kind != ETM_MISPREDICT ? " mispredict" : "");
    write_string(writer, packet->address_is_target ? " at-branch-target" : "");
    write_string(writer, packet->in_transaction ? " in-transaction" : "");
}

struct dumper {
    struct writer *writer;
    struct etm_parser parser;
    uint64_t skipped;
    struct etm_reader reader;
    uint64_t file_offsets[ETM_WINDOW];
};

static bool is_padding(enum etm_kind kind)
{
    return kind == ETM_PADDING || kind == ETM_IGNORE;
}

static void skip_to_sync(struct dumper *dumper)
{
    struct etm_reader *reader = &dumper->reader;
    etm_reader_fill(reader, 1);
    uint64_t start = etm_reader_position(reader), file_offset = etm_reader_file_offset(reader);
    bool is_trace = false;
    while (etm_reader_fill(reader, 1) && !etm_reader_seek_sync(reader, &is_trace))
        continue;
    uint64_t size = etm_reader_position(reader) - start;
    if (!size)
        return;
    write_packet_place(dumper->writer, file_offset, NULL, 0);
    write_format(dumper->writer, "%" PRIu64 " bytes %s\n", size,
                 is_trace ? "skipped, out of sync" : "of padding");
    dumper->skipped += is_trace ? size : 0;
}

/* Up to the first packet that cannot be read. Padding is shown once for each stretch. */
static void dump_packets(struct dumper *dumper)
{
    struct etm_reader *reader = &dumper->reader;
    struct etm_packet packet = { .kind = ETM_ASYNC };
    for (size_t size; !dumper->writer->error && (size = etm_reader_fill(reader, ETM_LONGEST_PACKET));) {
        enum etm_kind previous = packet.kind;
        enum etm_status status = etm_parse(&dumper->parser, etm_reader_bytes(reader), size, &packet);
        if (status != ETM_OK || !is_padding(previous) || packet.kind != previous) {
            write_packet_place(dumper->writer, etm_reader_file_offset(reader), etm_reader_bytes(reader),
                               packet.size);
            if (status == ETM_OK)
                etm_write_packet(dumper->writer, &packet);
            else
                write_string(dumper->writer, status == ETM_INVALID ? "invalid packet" : "packet cut short");
            write_char(dumper->writer, '\n');
        }
        if (status != ETM_OK) {
            dumper->skipped++;
            etm_reader_leave_bad_packet(reader);
            return;
        }
        reader->used += packet.size;
    }
}

bool etm_dump_piece(const struct trace_piece *piece, struct writer *writer, uint64_t *skipped)
{
    struct dumper *dumper = calloc(1, sizeof *dumper);
    if (!dumper)
        return false;
    dumper->writer = writer;
    dumper->parser.config = etm_config_of(piece->source);
    dumper->reader.file_offsets = dumper->file_offsets;
    etm_reader_start(&dumper->reader, piece);
    while (!writer->error) {
        skip_to_sync(dumper);
        dump_packets(dumper);
        if (etm_reader_fill(&dumper->reader, 1))
            continue;
        if (!etm_reader_cross_barrier(&dumper->reader))
            break;
        write_string(writer, "trace was lost here\n");
    }
    *skipped += dumper->skipped;
    free(dumper);
    return true;
}
