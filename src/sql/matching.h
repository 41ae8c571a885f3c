// matching.h: what the two files that bind MATCH_RECOGNIZE share.
#pragma once

#include "sql/ast_match.h"
#include "sql/binding.h"

typedef struct Matching {
    Binding *binding;
    PlanMatch *match;
    Scope input;
    ExprSet columns; // What the node reads, as values of `input`.
} Matching;

// bind_match.c

bool matching_find_variable(const Matching *matching, const char *name, uint32_t *variable);
uint32_t matching_column(Matching *matching, const Expr *value); // Adds it if need be.

// bind_match_values.c

// An expression over `values`, to which it adds those that it reads. It is the condition of
// `variable`, or a measure if that is MATCH_ALL_VARIABLES.
const Expr *bind_over_match(Matching *matching, const AstExpr *ast, uint32_t variable,
                            MatchValues *values);
