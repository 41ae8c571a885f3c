// ast_match.h: the syntax tree of MATCH_RECOGNIZE.
#pragma once

#include "sql/ast_query.h"
#include "sql/match.h"

typedef struct AstQuantifier {
    uint64_t min_rows, max_rows;
    bool is_reluctant;
    Span span;
} AstQuantifier;

typedef struct AstTerm {
    Identifier name;
    AstQuantifier quantifier;
} AstTerm;

typedef LIST(AstTerm) AstPattern;

typedef struct AstSkip {
    MatchSkip kind;
    Identifier variable;
} AstSkip;

typedef struct AstMatch {
    const AstFrom *input;
    AstExprs partition;
    SortItems order;
    SelectItems measures;
    AstSkip skip;
    AstPattern pattern;
    const AstExpr *within; // Or NULL.
    SelectItems definitions;
} AstMatch;
