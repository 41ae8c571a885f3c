// json_decoder.h: what the files of the JSON format share. The rest of calve sees only format.h.
//
//   json_format.c    options
//   json_decoder.c   records: rows, rejects and their reasons
//   json_column.c    the tree of columns, and finding the column for a key
//   json_lockstep.h  many records of one shape at a time, which is fastest
//   json_walk.c      one object or array of any shape
//   json_value.c     any value, for when a short cut declines; maps
//   json_scalar.c    what a number or a string means in each type
//
// Decoding functions take the place where a value starts and return the place after it. They fail
// with NULL, leaving the cause in the scanner (bad syntax) or in `misfit` (a value that does not
// fit); each caller on the way up adds its step to `path`.
#pragma once

#include "base/hash.h"
#include "base/limits.h"
#include "format/column_fill.h"
#include "format/format.h"
#include "format/json_encoding.h"
#include "format/time_parse.h"

#include <stdatomic.h>

typedef enum UnknownFields { UNKNOWN_IGNORE, UNKNOWN_REJECT } UnknownFields;
typedef enum LossyValues { LOSSY_ROUND, LOSSY_REJECT } LossyValues;

typedef struct JsonFormat {
    Format base;
    bool ignore_parse_errors, fail_on_missing_field;
    bool omits_nulls; // When it writes.
    TimeStandard time_standard;
    UnknownFields unknown_fields;
    LossyValues lossy_values;
    const char *prefix;            // Of its options.
    const JsonEncoding *encodings; // By column number. NULL if all are plain.
    atomic_bool *case_reported;    // By column number. The only thing that workers change.
} JsonFormat;

// The text between one value and the next: `,"name":` or `, "name": `, or a closing brace. While
// records keep their shape, one comparison with it replaces all the work on a key.
typedef struct JsonLead {
    uint32_t masks[2], length; // The masks pick `length` bytes of the two blocks.
    char text[2 * BLOCK_BYTES];
} JsonLead;

// What came next the last time.
typedef struct JsonForecast {
    struct JsonColumn *column; // NULL for the end of the object.
    JsonLead lead;
} JsonForecast;

// Which short cut to try first.
typedef enum JsonShortCut {
    CUT_NONE,
    CUT_STRING,
    CUT_BIGINT,
    CUT_INT,
    CUT_DOUBLE,
    CUT_BOOLEAN,
    CUT_TIMESTAMP,
    CUT_SKIP, // For a stranger.
    CUT_COUNT,
} JsonShortCut;

enum { MINUTE_TEXT_BYTES = 16 }; // "2024-05-01 08:00"

// A field of the schema, or a stranger: a key that the schema lacks, whose `fill.type` is NULL.
typedef struct JsonColumn {
    JsonShortCut short_cut;
    ColumnFill fill;
    JsonForecast after;
    struct JsonStep *step; // Its place in the lockstep, once it has one.

    // A timestamp's latest minute, which the next one usually shares.
    char minute_text[MINUTE_TEXT_BYTES];
    int64_t minute_us;
    uint64_t ending; // Starts with the zone, if any, and the closing quote.
    int ending_length;

    Bytes name;
    uint32_t number;
    int depth;      // Objects and arrays around its values.
    uint32_t width; // The values that one of its rows makes: its own and those of a ROW's fields.
    bool required;
    JsonEncoding encoding;
    struct JsonColumn *parent, *fields;
    struct JsonKeys *keys; // Of a ROW.

    // A stranger's field of the same name in another case, and the last row that had a value.
    struct JsonColumn *twin;
    uint32_t twin_row;
} JsonColumn;

typedef struct JsonKeys {
    JsonForecast first;
    struct JsonStep *steps; // The head of a ring, in the order that keys usually come in.
    bool is_sparse;         // Objects have too few of those keys to be worth the steps.
    JsonColumn **slots;     // Open addressing.
    size_t slot_count, used;
    LIST(JsonColumn *) demanded; // Fields that each object must have.
    JsonColumn passer_by;        // Stands for every stranger that is not remembered.
} JsonKeys;

typedef struct JsonMapEntry {
    Bytes key;
    const char *value; // NULL once an earlier entry has taken it over.
} JsonMapEntry;

typedef struct JsonPathStep {
    Bytes name; // With no data for an element of an array.
    uint32_t index;
} JsonPathStep;

// How boldly to use the lockstep, which wastes work when a record stalls it.
typedef struct JsonPace {
    uint32_t extra_lanes;     // Beyond the least number.
    uint32_t rest, next_rest; // Records to leave to the walk.
} JsonPace;

typedef struct JsonDecoder JsonDecoder;
typedef const char *(*JsonLoop)(JsonDecoder *decoder, JsonColumn *column, uint32_t row,
                                const char *at);

struct JsonDecoder {
    Decoder base;
    const JsonFormat *format;
    SimdLevel level;
    JsonLoop decode_object, decode_array; // For that level.
    JsonPace pace;
    JsonScanner scanner;
    FillBatch batch;
    JsonColumn root;

    Arena arena;   // Lasts as long as the decoder.
    Arena scratch; // Lasts for one record.
    uint32_t column_count, stranger_count;
    LIST(JsonColumn *) miscased; // Strangers with a twin.

    size_t item_values; // Made for the items of arrays and maps, in the records at hand.
    Buffer misfit;
    bool misfit_is_final;    // 'ignore-parse-errors' may not mend it with a NULL.
    LIST(JsonPathStep) path; // Innermost first.
    Buffer reason; // For the record at hand. While it is decoded: why a field became NULL.
    Buffer text;
};

extern const FormatType json_format_type;

// json_decoder.c
Decoder *json_decoder_create(const Format *format, Budget *budget);
void json_decoder_destroy(Decoder *base);
void json_decode(Decoder *base, const Bytes *records, uint32_t count, Arena *arena, Decoded *out);
// Notes a misfit: the value from `start` to `end`, then `complaint`. These three return NULL.
const char *json_misfit(JsonDecoder *decoder, const char *start, const char *end,
                        const char *complaint);
const char *json_blame_key(JsonDecoder *decoder, Bytes name);
const char *json_blame_element(JsonDecoder *decoder, uint32_t index);
bool json_refuse_size(JsonDecoder *decoder); // Returns false.
void json_forget_failure(JsonDecoder *decoder);
// Forgets the misfit at hand, since `column` becomes NULL instead.
void json_forgive(JsonDecoder *decoder, const JsonColumn *column);

// json_column.c
void json_columns_build(JsonDecoder *decoder);
JsonColumn *json_column_meet(JsonDecoder *decoder, JsonColumn *object, Bytes name);
void json_columns_report_case(JsonDecoder *decoder); // Before the batch is finished.

//   json_lockstep.h: decodes as many records from the front as are flawless and of a known shape,
//   one
// row each, and returns how many.
uint32_t json_lockstep_decode(JsonDecoder *decoder, const Bytes *records, uint32_t count);

// json_walk.c
void json_walk_choose(JsonDecoder *decoder, SimdLevel level);

// json_value.c
const char *json_decode_value(JsonDecoder *decoder, JsonColumn *column, uint32_t row,
                              const char *at);
bool json_check_demanded(JsonDecoder *decoder, const JsonColumn *object, uint32_t row);

// json_scalar.c: stores a value that is not null in the column's next row.
const char *json_decode_scalar(JsonDecoder *decoder, JsonColumn *column, const char *at);

// A wide ROW has a value for each field, however few keys its object has. So without a limit a
// long array of empty objects could ask for all the memory there is.
static inline bool json_admit_item(JsonDecoder *decoder, const JsonColumn *item) {
    decoder->item_values += item->width;
    return LIKELY(decoder->item_values <= RECORD_VALUES_MAX) || json_refuse_size(decoder);
}

// `name` is followed by padding. Short names take no branch on their length.
static ALWAYS_INLINE uint64_t json_name_hash(Bytes name) {
    if (UNLIKELY(name.length - 1 >= 16)) return hash_bytes(name, 0);
    size_t word_length = MIN(name.length, 8);
    uint64_t head = word_load(name.data);
    uint64_t tail = word_load(name.data + name.length - word_length);
    uint64_t both = (head * UINT64_C(0xbf58476d1ce4e5b9) + tail) << (64 - 8 * word_length);
    return (both ^ both >> 32 ^ name.length) * UINT64_C(0x9e3779b97f4a7c15);
}

static ALWAYS_INLINE bool json_names_equal(Bytes a, Bytes b, SimdLevel level) {
    if (UNLIKELY(a.length >= BLOCK_BYTES)) return bytes_equal(a, b);
    uint32_t mask = (UINT32_C(1) << a.length) - 1;
    return a.length == b.length && blocks_agree(a.data, b.data, mask, level);
}

static ALWAYS_INLINE size_t json_first_slot(const JsonKeys *keys, uint64_t hash) {
    return (size_t)(((hash >> 32) * keys->slot_count) >> 32);
}

// The field or the stranger that a key of `object` names.
static ALWAYS_INLINE JsonColumn *json_column_find(JsonDecoder *decoder, JsonColumn *object,
                                                  Bytes name, SimdLevel level) {
    const JsonKeys *keys = object->keys;
    uint64_t hash = json_name_hash(name);
    for (size_t slot = json_first_slot(keys, hash);; slot = (slot + 1) & (keys->slot_count - 1)) {
        JsonColumn *column = keys->slots[slot];
        if (UNLIKELY(!column)) return json_column_meet(decoder, object, name);
        if (LIKELY(json_names_equal(name, column->name, level))) return column;
    }
}
