/* The kernel, its modules, and the code it makes while it runs.
 *
 * Code comes from the recording's copy of kcore, which has the patches of the running kernel, else from
 * vmlinux. The kernel's ELF addresses are those of vmlinux where there is one, and else its run-time
 * addresses. Those of a module count from its start. */
#pragma once

#include "program/image_internal.h"

#define KERNEL_PATH "[kernel.kallsyms]"

/* For the kernel, `base` is where the symbol `anchor` lay, or 0 if that is unknown. */
extern const struct image_kind kernel_image;
extern const struct image_kind module_image;
/* A BPF program or trampoline, whose path is its name. */
extern const struct image_kind kernel_function_image;

/* What these images share. NULL when memory is out. */
struct kernel *kernel_new(void);
void kernel_free(struct kernel *kernel);
/* Says which image is the kernel, before any is opened. */
void kernel_set_image(struct kernel *kernel, const struct image *image);
/* Fails if --vmlinux or --kallsyms names no file that can be read. */
bool kernel_check_options(const struct taken_input_options *options, struct taken_error *err);
