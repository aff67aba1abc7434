#include "flow/task_switch.h"

#include "flow/rules.h"

#include <string.h>

static struct image_address find_in_kernel(struct image *kernel)
{
    size_t count;
    const struct symbol *symbols = image_symbols(kernel, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, "__switch_to") == 0)
            return (struct image_address){ kernel, symbols[i].address };
    return (struct image_address){ 0 };
}

struct image_address task_switch_find(const struct recording *recording, struct program *program)
{
    static const char kernel_name[] = "[kernel.kallsyms]";
    const struct pt_setup *pt = &recording->pt;
    bool needed = recording->format == TRACE_PT && pt->kernel && pt->tsc && !pt->mtc && !pt->cyc &&
                  recording->streams.count && recording->streams.items[0].cpu != NO_ID;
    for (uint32_t i = 0; needed && i < program_image_count(program); i++)
        if (strncmp(image_path(program_image(program, i)), kernel_name, sizeof kernel_name - 1) == 0)
            return find_in_kernel(program_image(program, i));
    return (struct image_address){ 0 };
}

void task_switch_pass(struct walker *walker)
{
    struct alarms switches;
    switches.times_ns = program_switch_times(walker->setup->program, walker->piece->cpu, &switches.count);
    uint64_t next = alarms_first_after(&switches, walker->time_ns);
    if (next == UINT64_MAX)
        return;
    walker->time_ns = next;
    walker_update_context(walker);
}
