#include "support/test.h"

#include "connector/filesystem/file_mark.h"
#include "connector/filesystem/line_reader.h"
#include "storage/storage.h"

#include <zlib.h>
#include <zstd.h>

static atomic_bool never_stop;

typedef enum Packing { PLAIN, GZIP, ZSTD } Packing;

// Compressed files get two members, split in the middle of a line.
static void save(const char *path, Bytes text, Packing packing) {
    Error err;
    Buffer stored = {0};
    Bytes halves[] = {{text.data, text.length / 2},
                      {text.data + text.length / 2, text.length - text.length / 2}};
    for (int i = 0; i < 2; i++) {
        size_t bound = ZSTD_compressBound(halves[i].length);
        char *room = buffer_reserve(&stored, bound);
        if (packing == ZSTD)
            stored.length += ZSTD_compress(room, bound, halves[i].data, halves[i].length, 1);
        if (packing == PLAIN) buffer_append(&stored, halves[i].data, halves[i].length);
    }
    assert_ok(storage_replace(path, buffer_bytes(&stored), &err), &err);
    buffer_deinit(&stored);

    for (int i = 0; packing == GZIP && i < 2; i++) {
        gzFile file = gzopen(path, "ab1");
        gzwrite(file, halves[i].data, (unsigned)halves[i].length);
        assert_int_equal(gzclose(file), Z_OK);
    }
}

static void random_lines(Random *random, Buffer *text) {
    for (uint64_t lines = random_below(random, 200); lines > 0; lines--) {
        for (uint64_t length = random_below(random, lines % 50 ? 40 : 200000); length > 0; length--)
            buffer_append_byte(text, 'a' + (int)random_below(random, 26));
        if (lines > 1 || random_below(random, 2)) buffer_append_byte(text, '\n');
    }
}

static FileMark mark_of(Bytes text, uint64_t offset) {
    FileMark mark = {0};
    while (text.length > 0) {
        size_t before = text.length;
        Bytes line = take_line(&text);
        mark_add_line(&mark, offset + mark.bytes, line, line.length < before, 0);
    }
    return mark;
}

// The end of a random line.
static size_t line_end(Random *random, Bytes text) {
    const char *found = memrchr(text.data, '\n', random_below(random, text.length + 1));
    return found ? (size_t)(found - text.data) + 1 : 0;
}

static void chunks_are_whole_lines_that_add_up_to_the_file(void **state) {
    char *path = memory_printf("%s/input", test_folder());
    for (uint64_t seed = 0; seed < 60; seed++) {
        Random random = {seed};
        Buffer file = {0}, buffer = {0};
        Error err;
        random_lines(&random, &file);
        Bytes text = buffer_bytes(&file);
        save(path, text, (Packing)(seed % 3));

        size_t start = line_end(&random, text), limit = line_end(&random, text);
        LineReader *reader = line_reader_open(path, END_FINAL, NULL, &err);
        assert_ok(reader && line_reader_skip_to(reader, start, &err), &err);
        FileMark mark = mark_of((Bytes){text.data, start}, 0);
        for (;;) {
            Chunk chunk;
            assert_ok(line_reader_claim(reader, 1 + random_below(&random, 300),
                                        mark.bytes < limit ? limit : UINT64_MAX, &buffer, &chunk,
                                        &err),
                      &err);
            if (chunk.status == CHUNK_END) break;
            assert_ok(line_reader_load(reader, &chunk, &buffer, &err), &err);
            assert_int_equal(chunk.start, mark.bytes);
            assert_false(chunk.start < limit && chunk.end > limit);
            assert_true(chunk.end == text.length || text.data[chunk.end - 1] == '\n');
            assert_memory_equal(buffer.data, text.data + chunk.start, chunk.end - chunk.start);
            FileMark piece = mark_of(buffer_bytes(&buffer), chunk.start);
            mark_add(&mark, &piece);
        }
        FileMark whole = mark_of(text, 0);
        assert_memory_equal(&mark, &whole, sizeof mark);

        bool intact;
        assert_ok(file_verify_mark(&(ListedFile){path}, &never_stop, &mark, &intact, &err), &err);
        assert_true(intact);
        if (text.length > 0) {
            file.data[random_below(&random, text.length)] = '#';
            save(path, text, (Packing)(seed % 3));
            assert_ok(file_verify_mark(&(ListedFile){path}, &never_stop, &mark, &intact, &err),
                      &err);
            assert_false(intact);
        }
        line_reader_close(reader);
        buffer_deinit(&file);
        buffer_deinit(&buffer);
    }
    free(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_are_whole_lines_that_add_up_to_the_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
