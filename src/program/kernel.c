#include "program/kernel.h"

#include "program/kallsyms.h"
#include "program/locate.h"
#include "program/source.h"

#include <sys/utsname.h>

struct kernel {
    pthread_mutex_t lock; /* taken after an image's */
    const struct image *image;
    bool kcore_sought, kallsyms_sought;
    struct elf_file kcore;
    segment_list kcore_segments;
    struct kallsyms kallsyms;
};

static const struct warning_kind unusable_file = {
    "kernel-file-unusable",
    "use the files of the kernel that was recorded",
    false,
};

static const struct warning_kind unknown_address = {
    "kernel-address-unknown",
    "give the recorded machine's /proc/kallsyms with --kallsyms, or record with kernel.kptr_restrict=0",
    false,
};

struct kernel *kernel_new(void)
{
    struct kernel *kernel = malloc(sizeof *kernel);
    if (kernel)
        *kernel = (struct kernel){ .lock = PTHREAD_MUTEX_INITIALIZER };
    return kernel;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    elf_file_close(&kernel->kcore);
    vec_free(&kernel->kcore_segments);
    kallsyms_free(&kernel->kallsyms);
    free(kernel);
}

void kernel_set_image(struct kernel *kernel, const struct image *image)
{
    kernel->image = image;
}

bool kernel_check_options(const struct taken_input_options *options, struct taken_error *err)
{
    struct elf_file vmlinux = { 0 };
    struct mapped_file kallsyms = { 0 };
    bool ok = (!options->vmlinux || elf_file_open(&vmlinux, options->vmlinux, err)) &&
              (!options->kallsyms || file_map(&kallsyms, options->kallsyms, err));
    elf_file_close(&vmlinux);
    file_unmap(&kallsyms);
    return ok;
}

/* NULL when memory is out. */
static const segment_list *kcore_of(const struct image_context *context)
{
    struct kernel *kernel = context->kernel;
    const char *folder = context->recording->kcore_dir;
    struct taken_error err;
    bool ok = true;
    pthread_mutex_lock(&kernel->lock);
    if (folder && !kernel->kcore_sought) {
        if (elf_file_open(&kernel->kcore, path_printf("%s/kcore", folder).text, &err))
            ok = elf_file_segments(&kernel->kcore, &kernel->kcore_segments);
        else
            warnings_add(context->warnings, &unusable_file, 1, "%s", err.message);
    }
    kernel->kcore_sought = true;
    pthread_mutex_unlock(&kernel->lock);
    return ok ? &kernel->kcore_segments : NULL;
}

/* NULL when memory is out. */
static const struct kallsyms *kallsyms_of(const struct image_context *context)
{
    struct kernel *kernel = context->kernel;
    pthread_mutex_lock(&kernel->lock);
    bool ok = kernel->kallsyms_sought || kallsyms_load(&kernel->kallsyms, context, kernel->image);
    kernel->kallsyms_sought = true;
    pthread_mutex_unlock(&kernel->lock);
    return ok ? &kernel->kallsyms : NULL;
}

static bool try_standard_places(struct image *image)
{
    static const char *const places[][2] = {
        { "/boot/vmlinux-", "" },
        { "/usr/lib/debug/boot/vmlinux-", "" },
        { "/usr/lib/debug/lib/modules/", "/vmlinux" },
        { "/lib/modules/", "/build/vmlinux" },
    };
    struct utsname host;
    if (!image->recorded_id.size || uname(&host) != 0)
        return false;
    if (locate_if_same_build(image, "vmlinux") ||
        locate_if_same_build(image, path_of_debug_file(image->context, image->recorded_id).text))
        return true;
    for (size_t i = 0; i < LENGTH_OF(places); i++) {
        struct path path = path_printf("%s%s%s", places[i][0], host.release, places[i][1]);
        if (locate_if_same_build(image, path_in_symfs(image->context, path.text).text))
            return true;
    }
    return false;
}

static bool locate_vmlinux(struct image *image)
{
    const struct taken_input_options *options = image->context->options;
    if (options->vmlinux)
        return locate_try(image, options->vmlinux);
    for (size_t i = 0; i < options->binary_count; i++)
        if (strncmp(path_base_name(options->binaries[i]), "vmlinux", 7) == 0 &&
            locate_try(image, options->binaries[i]))
            return true;
    return locate_by_identity(image) ||
           (options->symfs && locate_try(image, path_in_symfs(image->context, "vmlinux").text)) ||
           try_standard_places(image);
}

/* How far KASLR moved the kernel from the addresses of vmlinux. */
static uint64_t displacement(struct image *image)
{
    if (!image->anchor)
        return 0;
    const char *anchor = *image->anchor ? image->anchor : "_stext";
    const struct kallsyms *kallsyms = image->base ? NULL : kallsyms_of(image->context);
    uint64_t ran_at = kallsyms ? kallsyms_address(kallsyms, anchor) : image->base;
    GElf_Sym linked;
    if (ran_at && elf_file_symbol(&image->elf, anchor, &linked))
        return ran_at - linked.st_value;
    warnings_add(image->context->warnings, &unknown_address, 1,
                 "the address of %s is missing from %s, so the kernel is taken to lie where it was linked",
                 anchor, ran_at ? image->file_path : "the recording");
    return 0;
}

static bool open_kernel(struct image *image)
{
    const segment_list *kcore = kcore_of(image->context);
    if (!kcore)
        return false;
    bool has_vmlinux = locate_vmlinux(image);
    if (has_vmlinux)
        image->displacement = displacement(image);
    if (kcore->count) {
        if (!has_vmlinux && *image->problem)
            warnings_add(image->context->warnings, &unusable_file, 1, "%s", image->problem);
        image->state = IMAGE_READY;
        image->file_path = has_vmlinux ? image->file_path : image->context->recording->kcore_dir;
        if (!vec_append(&image->segments, kcore->items, kcore->count))
            return false;
    } else if (!has_vmlinux) {
        image_refuse(image, IMAGE_MISSING, "the kernel's code was not found");
    } else if (!elf_file_segments(&image->elf, &image->segments)) {
        return false;
    }
    /* The kernel's mappings give run-time addresses as their file offsets. */
    vec_each(segment, &image->segments) {
        segment->address -= kcore->count ? image->displacement : 0;
        segment->file_offset = segment->address + image->displacement;
    }
    return true;
}

static bool read_kernel_symbols(struct image *image, raw_symbol_list *symbols)
{
    if (image->elf.elf && !image_read_elf_symbols(image, symbols))
        return false;
    const struct kallsyms *kallsyms = symbols->count ? NULL : kallsyms_of(image->context);
    return symbols->count ||
           (kallsyms && kallsyms_symbols(kallsyms, 0, UINT64_MAX, image->displacement, symbols));
}

const struct image_kind kernel_image = {
    open_kernel,
    read_kernel_symbols,
    source_find,
    "record with `perf record --kcore`, or give the kernel's file with --vmlinux; for names alone, "
    "--kallsyms "
    "will do",
};

/* The calls in a module's file lack their targets until it is loaded, so only kcore has its code. */
static bool open_from_kcore(struct image *image)
{
    const segment_list *kcore = kcore_of(image->context);
    if (!kcore)
        return false;
    vec_each(whole, kcore) {
        uint64_t into = image->base - whole->address;
        if (into >= whole->size)
            continue;
        uint64_t size = MIN(whole->size - into, image->mapped_size);
        image->state = IMAGE_READY;
        image->file_path = image->context->recording->kcore_dir;
        return vec_push(&image->segments, (struct segment){ 0, 0, size, size, whole->bytes + into, true });
    }
    image_refuse(image, IMAGE_MISSING, "the recording has no copy of the loaded code of %s", image->path);
    return true;
}

static bool read_module_symbols(struct image *image, raw_symbol_list *symbols)
{
    const struct kallsyms *kallsyms = kallsyms_of(image->context);
    if (!kallsyms || !kallsyms_symbols(kallsyms, image->base, image->mapped_size, image->base, symbols))
        return false;
    return symbols->count || !locate_module_file(image) ||
           symbols_read_elf(&image->debug, symbols, &image->symbols);
}

const struct image_kind module_image = {
    open_from_kcore,
    read_module_symbols,
    NULL,
    "record with `perf record --kcore`",
};

static bool name_after_path(struct image *image, raw_symbol_list *symbols)
{
    return vec_push(symbols,
                    (struct raw_symbol){ .size = image->mapped_size, .name = image->path, .is_code = true });
}

const struct image_kind kernel_function_image = {
    open_from_kcore,
    name_after_path,
    NULL,
    "record with `perf record --kcore`, after the program has been loaded",
};
