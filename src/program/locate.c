#include "program/locate.h"

#include "program/debuginfod.h"
#include "recording/perf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

struct path path_printf(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path.text, sizeof path.text, format, arguments) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(arguments);
    return path;
}

struct path path_in_symfs(const struct image_context *context, const char *path)
{
    const char *symfs = context->options->symfs;
    return symfs ? path_printf("%s/%s", symfs, path + (*path == '/')) : path_printf("%s", path);
}

static struct path path_by_id(const char *folder, struct build_id id, const char *suffix)
{
    struct build_id_text hex = build_id_text(id);
    return id.size ? path_printf("%s/.build-id/%.2s/%s%s", folder, hex.text, hex.text + 2, suffix)
                   : (struct path){ "" };
}

struct path path_in_cache(const struct image_context *context, struct build_id id, const char *name)
{
    const char *given = context->options->buildid_dir, *home = getenv("HOME");
    struct path folder = given ? path_printf("%s", given) : path_printf("%s/.debug", home ? home : "");
    return path_by_id(folder.text, id, path_printf("%s%s", *name ? "/" : "", name).text);
}

struct path path_of_debug_file(const struct image_context *context, struct build_id id)
{
    return path_by_id(path_in_symfs(context, DEBUG_ROOT).text, id, ".debug");
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static struct path path_beside(const char *neighbour, const char *name)
{
    return path_printf("%.*s%s", (int)(path_base_name(neighbour) - neighbour), neighbour, name);
}

/* The recorded path, without the mark that the kernel adds once a file is unlinked. */
static struct path recorded_path(const struct image *image)
{
    static const char deleted[] = " (deleted)";
    struct path path = path_printf("%s", image->path);
    size_t length = strlen(path.text);
    if (length >= strlen(deleted) && strcmp(path.text + length - strlen(deleted), deleted) == 0)
        path.text[length - strlen(deleted)] = '\0';
    return path;
}

struct build_id identity_of_path(const char *path)
{
    struct elf_file file;
    struct taken_error err;
    struct build_id id = elf_file_open(&file, path, &err) ? elf_file_identity(&file) : (struct build_id){ 0 };
    elf_file_close(&file);
    return id;
}

static bool runs_on(const struct elf_file *file, enum machine machine)
{
    unsigned kind = file->header.e_machine;
    bool x86 = kind == EM_X86_64 || kind == EM_386, arm = kind == EM_AARCH64 || kind == EM_ARM;
    return machine == MACHINE_UNKNOWN || (machine == MACHINE_X86_64 || machine == MACHINE_X86_32 ? x86 : arm);
}

static bool is_recorded_build(struct image *image, const struct elf_file *file, const char *path)
{
    struct build_id found = image->recorded_id.size ? elf_file_identity(file) : image->recorded_id;
    if (!build_id_equal(found, image->recorded_id))
        image_refuse(image, IMAGE_MISMATCHED, "%s was recorded with build ID %s, but %s has %s", image->path,
                     build_id_text(image->recorded_id).text, path,
                     elf_file_build_id(file).size ? build_id_text(found).text : "none");
    else if (!image->recorded_id.size && !runs_on(file, image->context->recording->machine))
        image_refuse(image, IMAGE_MISMATCHED, "%s is for another architecture than the recording", path);
    else if (!elf_file_has_code(file))
        image_refuse(image, IMAGE_MISSING, "%s has debug information but no code", path);
    else
        return true;
    return false;
}

static bool adopt(struct image *image, struct elf_file *file, const char *path)
{
    if (!is_recorded_build(image, file, path)) {
        elf_file_close(file);
        return false;
    }
    image->elf = *file;
    image->file_path = arena_strdup(&image->arena, path);
    image->state = IMAGE_READY;
    return true;
}

bool locate_try(struct image *image, const char *path)
{
    struct elf_file file;
    struct taken_error err;
    if (elf_file_open(&file, path, &err))
        return adopt(image, &file, path);
    if (err.cause != TAKEN_NOT_FOUND)
        image_refuse(image, IMAGE_UNREADABLE, "%s", err.message);
    return false;
}

static bool open_if_build(struct elf_file *file, const char *path, struct build_id id)
{
    struct taken_error err;
    if (!id.size || !elf_file_open(file, path, &err))
        return false;
    if (build_id_equal(elf_file_identity(file), id))
        return true;
    elf_file_close(file);
    return false;
}

bool locate_if_same_build(struct image *image, const char *path)
{
    struct elf_file file;
    return open_if_build(&file, path, image->recorded_id) && adopt(image, &file, path);
}

static bool try_given_binaries(struct image *image)
{
    const struct taken_input_options *options = image->context->options;
    struct path recorded = recorded_path(image);
    for (size_t i = 0; i < options->binary_count; i++) {
        const char *path = options->binaries[i];
        bool same_name = strcmp(path_base_name(path), path_base_name(recorded.text)) == 0;
        if (same_name ? locate_try(image, path) : locate_if_same_build(image, path))
            return true;
    }
    return false;
}

static bool try_cache(struct image *image, const char *name)
{
    return locate_if_same_build(image, path_in_cache(image->context, image->recorded_id, name).text);
}

bool locate_by_identity(struct image *image)
{
    /* In old caches the entry is the file itself. */
    return try_given_binaries(image) || try_cache(image, "elf") || try_cache(image, "vdso") ||
           try_cache(image, "");
}

bool was_recorded_here(const struct recording *recording)
{
    struct utsname host;
    return recording->perf && uname(&host) == 0 &&
           strcmp(perf_file_text(recording->perf, FEATURE_HOSTNAME), host.nodename) == 0 &&
           strcmp(perf_file_text(recording->perf, FEATURE_OS_RELEASE), host.release) == 0;
}

static bool try_own_vdso(struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct elf_file file;
    struct taken_error err;
    return header && strcmp(image->path, "[vdso]") == 0 &&
           (image->recorded_id.size || was_recorded_here(image->context->recording)) &&
           elf_file_copy(&file, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
                         image->path, &err) &&
           adopt(image, &file, "this machine's vdso");
}

/* With --symfs, a file of this machine is trusted only if a build ID vouches for it. */
static bool try_recorded_path(struct image *image)
{
    struct path path = recorded_path(image);
    if (!image->context->options->symfs)
        return locate_try(image, path.text) ||
               locate_if_same_build(
                   image, path_beside(image->context->recording->path, path_base_name(path.text)).text);
    return locate_try(image, path_in_symfs(image->context, path.text).text) ||
           locate_try(image, path_in_symfs(image->context, path_base_name(path.text)).text) ||
           locate_if_same_build(image, path.text);
}

static bool locate(struct image *image)
{
    if (image->named_by_user)
        return locate_try(image, image->path);
    if (locate_by_identity(image))
        return true;
    return strncmp(image->path, "[vdso", 5) == 0 ? try_own_vdso(image) : try_recorded_path(image);
}

void locate_binary(struct image *image)
{
    const char *symfs = image->context->options->symfs;
    if (locate(image) || *image->problem)
        return;
    image_refuse(image, IMAGE_MISSING, "%s%s%s was not found%s%s", image->path,
                 image->recorded_id.size ? " with build ID " : "", build_id_text(image->recorded_id).text,
                 symfs ? " under " : "", symfs ? symfs : "");
}

bool locate_side_file(const struct image_context *context, const char *recorded, struct mapped_file *file,
                      struct path *path)
{
    struct taken_error err;
    const char *name = path_base_name(recorded);
    for (size_t i = 0; i < context->options->binary_count; i++) {
        *path = path_printf("%s", context->options->binaries[i]);
        if (strcmp(path_base_name(path->text), name) == 0 && file_map(file, path->text, &err))
            return true;
    }
    *path = path_in_symfs(context, recorded);
    if (file_map(file, path->text, &err))
        return true;
    *path = path_beside(context->recording->path, name);
    return file_map(file, path->text, &err);
}

bool locate_module_file(struct image *image)
{
    const struct image_context *context = image->context;
    struct build_id id = image->recorded_id;
    struct taken_error err;
    for (size_t i = 0; i < context->options->binary_count; i++)
        if (open_if_build(&image->debug, context->options->binaries[i], id))
            return true;
    struct path path = path_in_symfs(context, image->path);
    if (!id.size)
        return elf_file_open(&image->debug, path.text, &err);
    return open_if_build(&image->debug, path.text, id) ||
           open_if_build(&image->debug, path_in_cache(context, id, "elf").text, id) ||
           open_if_build(&image->debug, path_of_debug_file(context, id).text, id);
}

bool locate_shared_debug_file(struct image *image, const char *debug_path, const char *name,
                              struct build_id id, struct elf_file *file)
{
    const struct image_context *context = image->context;
    struct path named =
        *name == '/' ? path_in_symfs(context, name) : path_beside(debug_path ? debug_path : "", name);
    if (open_if_build(file, named.text, id) || open_if_build(file, name, id) ||
        open_if_build(file, path_of_debug_file(context, id).text, id))
        return true;
    const char *fetched = debuginfod_fetch(id, NULL, &image->arena, context->warnings);
    return fetched && open_if_build(file, fetched, id);
}

struct debug_search {
    struct image *image;
    struct build_id id;
    const char *link; /* from .gnu_debuglink, or NULL */
    GElf_Word link_crc;
};

static bool belongs(const struct debug_search *search, const struct elf_file *file)
{
    if (search->id.size)
        return build_id_equal(elf_file_build_id(file), search->id);
    return search->link && crc32_z(0, file->data, file->size) == search->link_crc;
}

static bool try_debug_file(const struct debug_search *search, const char *path)
{
    struct image *image = search->image;
    struct taken_error err;
    if (!elf_file_open(&image->debug, path, &err))
        return false;
    bool adds_something = elf_file_has_dwarf(&image->debug) ||
                          (elf_file_has(&image->debug, ".symtab") && !elf_file_has(&image->elf, ".symtab"));
    if (adds_something && belongs(search, &image->debug))
        return (image->debug_path = arena_strdup(&image->arena, path));
    elf_file_close(&image->debug);
    return false;
}

static bool try_debug_link(const struct debug_search *search, const char *root, const char *binary)
{
    int folder = (int)(path_base_name(binary) - binary);
    return search->link &&
           (try_debug_file(search, path_printf("%s%.*s%s", root, folder, binary, search->link).text) ||
            try_debug_file(search, path_printf("%s%.*s.debug/%s", root, folder, binary, search->link).text));
}

static bool try_debug_root(const struct debug_search *search, const char *root)
{
    struct path binary = recorded_path(search->image);
    return try_debug_file(search, path_by_id(root, search->id, ".debug").text) ||
           try_debug_link(search, root, binary.text) ||
           try_debug_file(search, path_printf("%s%s.debug", root, binary.text).text) ||
           try_debug_file(search, path_printf("%s%s", root, binary.text).text);
}

static bool try_local_debug_files(const struct debug_search *search)
{
    const struct image *image = search->image;
    const struct image_context *context = image->context;
    for (size_t i = 0; i < context->options->binary_count; i++)
        if (try_debug_file(search, context->options->binaries[i]))
            return true;
    struct path recorded = path_in_symfs(context, recorded_path(image).text);
    return (image->file_path && try_debug_link(search, "", image->file_path)) ||
           try_debug_link(search, "", recorded.text) ||
           try_debug_file(search, path_in_cache(context, search->id, "debug").text) ||
           try_debug_file(search, recorded.text) ||
           (context->options->symfs && try_debug_root(search, path_in_symfs(context, DEBUG_ROOT).text)) ||
           try_debug_root(search, DEBUG_ROOT);
}

bool locate_debug_file(struct image *image)
{
    if (!image->elf.elf)
        return true;
    struct debug_search search = { .image = image, .id = elf_file_build_id(&image->elf) };
    search.link = dwelf_elf_gnu_debuglink(image->elf.elf, &search.link_crc);
    if (!try_local_debug_files(&search)) {
        const char *fetched = debuginfod_fetch(search.id, NULL, &image->arena, image->context->warnings);
        if (fetched)
            try_debug_file(&search, fetched);
    }
    return true;
}

bool locate_mini_debug_info(struct image *image)
{
    enum { LARGEST = 128 << 20 };
    struct elf_section section;
    if (!elf_file_section(&image->elf, ".gnu_debugdata", &section))
        return false;
    struct cursor packed = elf_file_contents(&image->elf, &section);
    uint8_t *bytes = malloc(LARGEST); /* only the part that is written becomes resident */
    uint64_t memory_limit = LARGEST;
    size_t size = 0;
    struct taken_error err;
    bool ok = bytes &&
              lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &packed.position, packed.size,
                                        bytes, &size, LARGEST) == LZMA_OK &&
              elf_file_copy(&image->mini_debug, bytes, size, image->path, &err);
    free(bytes);
    return ok;
}
