// csv.h: the csv format, shared by its files.
#pragma once

#include "format/format.h"

extern const FormatType csv_format_type;

enum { CSV_NO_CHARACTER = -1 };

// How records are cut into fields.
typedef struct CsvDialect {
    Bytes delimiter;   // One character.
    int quote, escape; // A byte, or CSV_NO_CHARACTER.
    bool allows_comments;
    bool skips_spaces; // After a delimiter.
} CsvDialect;

typedef struct CsvFormat {
    Format base;
    CsvDialect dialect;
    bool delimiter_is_given;
    const char *prefix, *null_literal, *item_delimiter;
    bool ignore_parse_errors, ignore_first_line, trim_spaces, escape_formulas;
    const bool *in_path;
    size_t stored_count; // Of the columns that are not in the path.
} CsvFormat;

#define CSV_ABSENT UINT32_MAX

typedef struct CsvLayout {
    FileLayout base;
    CsvDialect dialect;
    uint32_t field_count; // Of the header, or 0 if there is none.
    uint32_t fields[];    // With a header: each column's field, or CSV_ABSENT.
} CsvLayout;

typedef struct CsvField {
    Bytes text;
    bool is_quoted;
} CsvField;

// csv_fields.c

// Fills at most `capacity` fields, and counts them all. Text that had to be unescaped is in
// `arena`. Returns what is wrong with the record's quotes, or NULL.
const char *csv_split(const CsvDialect *dialect, Bytes record, CsvField *fields, uint32_t capacity,
                      uint32_t *count, Arena *arena);
size_t csv_measure_record(const FileLayout *layout, Bytes text);
bool csv_is_comment(const CsvDialect *dialect, Bytes record);

// csv_layout.c

FileLayout *csv_inspect(const Format *base, Bytes head, Error *err);

// csv_decoder.c

Decoder *csv_decoder_create(const Format *format, Budget *budget);
void csv_decode(Decoder *base, const Bytes *records, uint32_t count, Arena *arena, Decoded *out);
void csv_decoder_destroy(Decoder *decoder);

// csv_encoder.c

bool csv_encode(const Format *format, const Batch *batch, const uint32_t *rows, uint32_t count,
                Buffer *out, Error *err);
