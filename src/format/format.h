// format.h: how a record format turns raw records into batches. Sources split their input into
// records; a format knows nothing of files or topics.
#pragma once

#include "base/options.h"
#include "column/batch.h"

typedef enum RejectKind {
    REJECT_FAILED,  // Stops the job, unless it has a dead-letter table.
    REJECT_SKIPPED, // Dropped because the script asked for that.
    REJECT_NULLED,  // The row was kept, but a field became NULL because the script asked for that.
    REJECT_LATE,    // Dropped because the watermark had passed it.
} RejectKind;

typedef struct DecodeReject {
    uint32_t record;
    RejectKind kind;
    const char *reason; // Lower case, naming the field and the value.
} DecodeReject;

typedef struct Decoded {
    Batch batch; // A record may give no row or several; `batch.origins` tells which gave each.
    LIST(DecodeReject) rejects;
} Decoded;

// What a source wants of a format.
typedef struct FormatRequest {
    const Type *schema;
    const Type *metadata; // Fields of the format's `metadata`, to follow those. May be NULL.
    ChangeMode changes;
    const char *const *key; // Names of columns.
    size_t key_count;
    const bool *deciding; // For each column: a retraction must hold its true value. May be NULL.
    // For each column: a file's folders may give its value, so records may lack it. May be NULL.
    const bool *in_path;
} FormatRequest;

// A format with its options and schema. Immutable, and shared by all workers.
typedef struct Format {
    const struct FormatType *type;
    const Type *schema;    // Of its batches.
    bool reads_tombstones; // It can make a delete from the key of a message that has no value.
} Format;

// What the head of a file says about the rest. It is one block of the heap, which its holder frees.
typedef struct FileLayout {
    size_t preamble_bytes; // At its start, which hold no records.
} FileLayout;

// What `measure_record` gives for one that does not end in the text.
#define RECORD_OPEN SIZE_MAX

// One worker's decoding state.
typedef struct Decoder {
    const Format *format;
    const bool *tombstones;   // For the next `decode`: which records are such keys. May be NULL.
    const FileLayout *layout; // Likewise: that of their file. May be NULL.
    bool starts_file;         // Likewise: the first of them is the file's first.
} Decoder;

typedef struct FormatType {
    const char *name;
    // Reads the format's options, which all start with `prefix`, such as "value.json.". The result
    // lives in the reader's arena.
    const Format *(*configure)(OptionReader *options, const char *prefix,
                               const FormatRequest *request, Error *err);
    Decoder *(*create_decoder)(const Format *format, Budget *budget);
    // Each record is followed by a '\n' that is not part of it, and then by PADDING_BYTES
    // addressable bytes. A blank record gives no row and no reject. Everything in `out` is
    // allocated in `arena` and does not point into the records.
    void (*decode)(Decoder *decoder, const Bytes *records, uint32_t count, Arena *arena,
                   Decoded *out);
    void (*destroy_decoder)(Decoder *decoder);
    const Type *metadata; // A ROW of the metadata columns on offer, or NULL.
    bool is_changelog;    // It gives upserts or retractions, as it is asked, and never appends.
    bool has_placeholders;

    // Both NULL if each line of a file is a record. `head` is the file's first lines.
    FileLayout *(*inspect)(const Format *format, Bytes head, Error *err);
    // The length of the first record of `text`, without its line break.
    size_t (*measure_record)(const FileLayout *layout, Bytes text);

    // Appends a line for each of the rows. NULL if the format is only read.
    bool (*encode)(const Format *format, const Batch *batch, const uint32_t *rows, uint32_t count,
                   Buffer *out, Error *err);
} FormatType;

const FormatType *format_find(const char *name); // Or NULL.
// The format that a table's options name for its values, or NULL.
const FormatType *format_of_values(const Properties *options);

// Configures the format that the option `key` names: "format", "key.format" or "value.format".
const Format *format_configure(OptionReader *options, const char *key, const FormatRequest *request,
                               Error *err);

// How many records a source should decode for one slice. A column takes room for every row, null or
// not, so short records of a wide schema grow a thousandfold.
uint32_t format_slice_records(const Format *format);
