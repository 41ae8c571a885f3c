// match.y: what stands in the parentheses of MATCH_RECOGNIZE.

%type <AstMatch *> match_clauses;
%type <SelectItems> measures definitions;
%type <SelectItem> measure;
%type <AstSkip> match_skip;
%type <AstPattern> pattern pattern_term;
%type <AstQuantifier> quantifier repetition;
%type <uint64_t> repeats;
%type <AstExpr *> match_within;

match_clauses:
    window_partition ORDER_BY sort_items MEASURES measures rows_per_match match_skip
    PATTERN '(' pattern ')' match_within DEFINE definitions
      {
          $$ = ARENA_NEW(parser->arena, AstMatch);
          *$$ = (AstMatch){NULL, $1, $3, $5, $7, $10, $12, $14};
      }
  ;

measures:
    measure              { EMPTY($$); PUSH($$, $1); }
  | measures ',' measure { $$ = $1; PUSH($$, $3); }
  ;

// With one row for each match, RUNNING and FINAL mean the same.
measure:
    expression AS name                  { $$ = (SelectItem){$1, $3}; }
  | RUNNING_OR_FINAL expression AS name { $$ = (SelectItem){$2, $4}; }
  ;

rows_per_match:
    %empty
  | ONE_ROW_PER_MATCH
  | ALL_ROWS_PER_MATCH { REFUSE(@1, "ALL ROWS PER MATCH"); }
  ;

match_skip:
    %empty                         { $$ = (AstSkip){SKIP_TO_NEXT_ROW}; }
  | AFTER_MATCH_SKIP TO_NEXT_ROW   { $$ = (AstSkip){SKIP_TO_NEXT_ROW}; }
  | AFTER_MATCH_SKIP PAST_LAST_ROW { $$ = (AstSkip){SKIP_PAST_LAST_ROW}; }
  | AFTER_MATCH_SKIP TO_FIRST name { $$ = (AstSkip){SKIP_TO_FIRST, $3}; }
  | AFTER_MATCH_SKIP TO_LAST name  { $$ = (AstSkip){SKIP_TO_LAST, $3}; }
  | AFTER_MATCH_SKIP TO name       { $$ = (AstSkip){SKIP_TO_LAST, $3}; }
  ;

pattern:
    pattern_term
  | pattern pattern_term { $$ = $1; for (size_t i = 0; i < $2.count; i++) PUSH($$, $2.items[i]); }
  | pattern '|'          { REFUSE(@2, "a pattern with alternatives"); }
  ;

pattern_term:
    name                       { EMPTY($$); PUSH($$, (AstTerm){$1, {1, 1}}); }
  | name quantifier            { EMPTY($$); $2.span = @$; PUSH($$, (AstTerm){$1, $2}); }
  | '(' pattern ')'            { $$ = $2; }
  | '(' pattern ')' quantifier { REFUSE(@$, "a quantifier on a group of variables"); }
  | PERMUTE                    { REFUSE(@1, "PERMUTE"); }
  | EXCLUSION                  { REFUSE(@1, "a pattern with {- -}"); }
  | ANCHOR                     { REFUSE(@1, "a pattern with ^ or $"); }
  ;

quantifier: repetition | repetition '?' { $$ = $1; $$.is_reluctant = true; } ;

repetition:
    '*'                         { $$ = (AstQuantifier){0, MATCH_UNBOUNDED}; }
  | '+'                         { $$ = (AstQuantifier){1, MATCH_UNBOUNDED}; }
  | '?'                         { $$ = (AstQuantifier){0, 1}; }
  | '{' repeats '}'             { $$ = (AstQuantifier){$2, $2}; }
  | '{' repeats ',' '}'         { $$ = (AstQuantifier){$2, MATCH_UNBOUNDED}; }
  | '{' ',' repeats '}'         { $$ = (AstQuantifier){0, $3}; }
  | '{' repeats ',' repeats '}' { $$ = (AstQuantifier){$2, $4}; }
  ;

repeats:
    NUMBER
      {
          int64_t count = 0;
          CHECK(strcmp($1, "0") == 0 || syntax_positive(parser, $1, @1, &count));
          $$ = (uint64_t)count;
      }
  ;

match_within:
    %empty                   { $$ = NULL; }
  | WITHIN INTERVAL interval { $$ = $3; $$->span.start = @2.start; }
  | match_within SUBSET      { REFUSE(@2, "SUBSET"); }
  ;

definitions:
    name AS expression                 { EMPTY($$); PUSH($$, (SelectItem){$3, $1}); }
  | definitions ',' name AS expression { $$ = $1; PUSH($$, (SelectItem){$5, $3}); }
  ;
