// lexer.h: cuts a script into the tokens that grammar/declarations.y declares.
// Few words are reserved, because most keywords are recognised only in their place: as part of a
// phrase (GROUP BY), before a certain token (CAST before a parenthesis) or at a statement's head.
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef enum LexerMode {
    LEXER_HEAD, // Among the first words of a statement.
    LEXER_BODY,
    LEXER_SUBJECT,       // After SHOW.
    LEXER_FIELD,         // After a dot, where any word is a name.
    LEXER_TEST,          // After IS.
    LEXER_SETTING_KEY,   // After SET or RESET, where quotes are optional.
    LEXER_SETTING_SIGN,  // After that key.
    LEXER_SETTING_VALUE, // After its equals sign.
} LexerMode;

// Starts with the first three members set and the rest zeroed.
typedef struct Lexer {
    const ScriptText *script;
    Arena *arena;
    Error *err;
    uint32_t at;
    LexerMode mode;
    bool in_hint;
    bool in_clauses;   // Of an ALTER, DROP or SHOW, which have keywords of their own.
    bool in_edit;      // A MERGE, UPDATE or DELETE, likewise.
    bool in_with;      // Among the WITH tables that start a statement.
    int nesting;       // Of parentheses and CASEs.
    int match_nesting; // That of the clauses of the MATCH_RECOGNIZE at hand, or 0.
} Lexer;

typedef struct Token {
    int kind; // A TOKEN_* of grammar.h. After TOKEN_GRAMMAR_error, the lexer's error is filled in.
    // Words and numbers as written; strings and quoted names as meant. NULL for the rest.
    const char *text;
    Span span;
} Token;

Token lexer_next(Lexer *lexer);
