/* Kernel trace whose only time is that of its PSB. */
#include "support/test.h"

#include "flow/count.h"
#include "pt/support/hex.h"
#include "support/elf_builder.h"
#include "support/perf_builder.h"

#include <string.h>

static const uint64_t kernel_address = 0xffffffff81000000, user_address = 0x401000;

static const char *build_kernel(void)
{
    /* call __switch_to; sysretq; __switch_to: ret */
    static const char code[] = "\xe8\x03\x00\x00\x00\x48\x0f\x07\xc3";
    const struct elf_symbol symbols[] = { { "_text", kernel_address, 8, STT_FUNC, STB_GLOBAL },
                                          { "__switch_to", kernel_address + 8, 1, STT_FUNC, STB_GLOBAL },
                                          { 0 } };
    struct elf_spec spec = { ET_EXEC, .address = kernel_address, .code = code, .size = sizeof code,
                             .symbols = symbols };
    return elf_build("vmlinux", &spec);
}

static void add_process(struct perf_builder *builder, int32_t pid, const char *name, const char *code)
{
    struct elf_spec spec = { ET_EXEC, .address = user_address, .code = code, .size = strlen(code) };
    builder_exec(builder, pid, name, 100);
    builder_mmap(builder, pid, user_address, 0x1000, 0x1000, elf_build(name, &spec), 200);
}

static const char *build_recording(void)
{
    struct perf_builder builder;
    struct builder_setup setup = { TRACE_PT, BUILDER_PT_TSC, .per_cpu = true, .kernel = true };
    builder_start(&builder, "switches.data", &setup);
    builder_mmap(&builder, NO_ID, kernel_address, 0x1000, kernel_address, "[kernel.kallsyms]_text", 1);
    add_process(&builder, 10, "first", "\x90\x0f\x05\xeb\xfb");              /* nop; syscall; jmp back */
    add_process(&builder, 20, "second", "\x31\xc0\x31\xc0\x0f\x05\xeb\xf8"); /* xor; xor; syscall; jmp back */
    builder_switch(&builder, 0, 10, 10, 500);
    builder_switch(&builder, 0, 20, 20, 2000);
    builder_switch(&builder, 0, 10, 10, 3000);

    static struct hex_trace trace;
    hex_trace_parse(&trace, "PSB 19 e8030000000000 9901 7d 001040000000 END"
                            " 6d 00000081ffff 06 6d 001040000000 6d 00000081ffff 06 6d 031040000000 01");
    builder_trace(&builder, 0, trace.bytes, trace.size, 0, 4000);
    return builder_finish(&builder);
}

static uint64_t instructions_of(const struct counts *counts, int32_t tid)
{
    uint64_t total = 0;
    vec_each(part, &counts->parts)
        vec_each(range, &part->ranges)
            total += part->thread.tid == tid ? range->count * range->instructions : 0;
    return total;
}

static void each_run_of_switch_to_is_the_next_switch(void **state)
{
    (void)state;
    struct taken_error err;
    struct taken_input_options options = { sizeof options, .vmlinux = build_kernel() };
    struct taken_input *input = taken_input_open(build_recording(), &options, &err);
    assert_non_null(input);
    struct counts counts = { 0 };
    assert_true(flow_count(input, &(struct taken_profile_options){ .by_thread = true }, NULL, &counts, &err));

    const uint64_t leaving = 2, entering = 1; /* instructions in the kernel */
    assert_int_equal(instructions_of(&counts, 10), 2 + leaving + entering + 3);
    assert_int_equal(instructions_of(&counts, 20), entering + 3 + leaving);
    assert_int_equal(counts.health.gaps[GAP_MISMATCH].count, 0);
    counts_free(&counts);
    taken_input_close(input);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(each_run_of_switch_to_is_the_next_switch) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
