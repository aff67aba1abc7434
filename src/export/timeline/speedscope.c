/* speedscope's file format: one evented profile for each thread. */
#include "export/timeline/slices.h"

#include <inttypes.h>

struct profile_writer {
    struct writer *writer;
    uint64_t origin; /* a double cannot hold every nanosecond since boot, so times count from here */
    bool started;
};

static void write_edge(void *context, const struct slice_edge *edge)
{
    struct profile_writer *profile = context;
    struct writer *writer = profile->writer;
    if (profile->started)
        write_string(writer, ",\n");
    profile->started = true;
    write_string(writer,
                 edge->kind == EDGE_OPENS ? "{\"type\":\"O\",\"frame\":" : "{\"type\":\"C\",\"frame\":");
    write_decimal(writer, edge->function);
    write_string(writer, ",\"at\":");
    write_decimal(writer, edge->at - profile->origin);
    write_char(writer, '}');
}

static void write_frames(const struct slices *slices, struct writer *writer)
{
    vec_each(function, &slices->functions.list) {
        write_string(writer, function == slices->functions.list.items ? "{\"name\":" : ",\n{\"name\":");
        write_json(writer, (*function)->name);
        if ((*function)->image) {
            write_string(writer, ",\"file\":");
            write_json(writer, image_path((*function)->image));
        }
        write_char(writer, '}');
    }
}

static void write_profile(const struct slices *slices, const struct track *track, uint64_t origin,
                          struct writer *writer)
{
    char title[128];
    track_title(slices, track, title, sizeof title);
    write_string(writer, "{\"type\":\"evented\",\"name\":");
    write_json(writer, title);
    write_format(writer,
                 ",\"unit\":\"%s\",\"startValue\":%" PRIu64 ",\"endValue\":%" PRIu64 ",\"events\":[\n",
                 slices->by_time ? "nanoseconds" : "none", track->first - origin, track->last - origin);
    slices_visit(slices, track, writer, write_edge, &(struct profile_writer){ writer, origin, false });
    write_string(writer, "]}");
}

bool write_speedscope(const struct slices *slices, struct writer *writer)
{
    uint64_t origin = slices->by_time ? UINT64_MAX : 0;
    vec_each(track, &slices->tracks)
        origin = (*track)->edge_count ? MIN(origin, (*track)->first) : origin;
    write_format(writer,
                 "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                 "\"exporter\":\"taken@%s\",\n",
                 taken_version());
    if (slices->by_time)
        write_format(writer, "\"name\":\"calls from %" PRIu64 ".%09" PRIu64 " s\",\n", origin / 1000000000,
                     origin % 1000000000);
    else
        write_string(writer, "\"name\":\"calls, with instructions as the clock\",\n");
    write_string(writer, "\"shared\":{\"frames\":[\n");
    write_frames(slices, writer);
    write_string(writer, "]},\n\"profiles\":[");
    const char *separator = "\n";
    vec_each(track, &slices->tracks)
        if ((*track)->edge_count) {
            write_string(writer, separator);
            write_profile(slices, *track, origin, writer);
            separator = ",\n";
        }
    write_string(writer, "]}\n");
    return true;
}
