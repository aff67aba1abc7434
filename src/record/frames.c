#include "record/frames.h"

#include "base/cursor.h"
#include "base/macros.h"

#include <string.h>
#include <unistd.h>

enum { FRAME_SIZE = 16, FRAME_DATA = 15, FRAMES_PER_ID = 16, FRAMES_PER_WRITE = 4096 };

/* An even byte holds an ID if its low bit is set. The low bits of even data bytes go in the last byte. */
static uint64_t take_low_bits(uint64_t *half)
{
    uint64_t bits = *half & 0x0001000100010001;
    *half ^= bits;
    return bits * 0x1000200040008000 >> 60;
}

static void move_low_bits(uint8_t *frame)
{
    uint64_t first = load_u64(frame), second = load_u64(frame + 8) << 8 >> 8;
    uint64_t low_bits = take_low_bits(&first) | take_low_bits(&second) << 4;
    store_u64(frame, first);
    store_u64(frame + 8, second | low_bits << 56);
}

/* Gives the rest of a frame, after `used` bytes, to the null source. */
static void end_data(uint8_t *frame, size_t used)
{
    size_t place = used & ~(size_t)1, flag = (size_t)1 << place / 2;
    if (used % 2) {
        /* The last byte moves up, behind an ID that takes effect one byte late. */
        frame[used] = (uint8_t)(frame[place] | ((frame[FRAME_DATA] & flag) != 0));
        frame[FRAME_DATA] |= (uint8_t)flag;
    }
    frame[place] = 1;
}

/* Returns how many bytes the frame took. Like hardware, it repeats the ID now and then, in varying places. */
static size_t fill_frame(uint8_t *frame, size_t number, const uint8_t *bytes, size_t left, uint8_t trace_id)
{
    bool has_id = number == 0 || (number % FRAMES_PER_ID == 0 && left >= FRAME_DATA);
    size_t id_place = has_id ? 2 * (number % 7) : FRAME_DATA, size = MIN(left, (size_t)FRAME_DATA - has_id);
    if (left >= FRAME_SIZE && !has_id) {
        memcpy(frame, bytes, FRAME_SIZE);
    } else {
        memset(frame, 0, FRAME_SIZE);
        for (size_t i = 0; i < size; i++)
            frame[i + (i >= id_place)] = bytes[i];
    }
    move_low_bits(frame);
    if (has_id)
        frame[id_place] = (uint8_t)(trace_id << 1 | 1);
    if (size + has_id < FRAME_DATA)
        end_data(frame, size + has_id);
    return size;
}

bool frames_wrap(struct mapped_file *frames, const uint8_t *bytes, size_t size, uint8_t trace_id,
                 struct taken_error *err)
{
    static const char name[] = "a temporary file in $TMPDIR";
    uint8_t buffer[FRAMES_PER_WRITE][FRAME_SIZE];
    int descriptor = file_temporary(err);
    if (descriptor < 0)
        return false;
    bool ok = true;
    for (size_t done = 0, number = 0; ok && done < size;) {
        size_t count = 0;
        for (; count < FRAMES_PER_WRITE && done < size; count++)
            done += fill_frame(buffer[count], number++, bytes + done, size - done, trace_id);
        ok = file_write_all(descriptor, buffer, count * FRAME_SIZE, name, err);
    }
    /* perf stops when it has fed its decoder the last frame, though it may have paused within it. */
    static const uint8_t empty_frame[FRAME_SIZE] = { 1 };
    ok = ok && file_write_all(descriptor, empty_frame, FRAME_SIZE, name, err) &&
         file_map_descriptor(frames, descriptor, name, err);
    close(descriptor);
    return ok;
}
