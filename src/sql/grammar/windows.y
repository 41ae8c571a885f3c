// windows.y: the table functions TUMBLE, HOP, CUMULATE and SESSION. The binder sorts out their
// arguments.

%type <AstFrom *> table_function;
%type <Identifier> table_function_name;
%type <TableArgument> table_argument table_value unpartitioned_value;
%type <TableArguments> table_arguments;

table_function:
    table_function_name table_arguments ')'
      { $$ = FROM(FROM_WINDOWS, $1.span, .windows = {$1.text, $2}); }
  ;

table_function_name:
    name '('
      {
          if (!window_kind_parse(bytes_of($1.text), &(WindowKind){0}))
              REFUSE(@1, arena_printf(parser->arena, "the table function %s", $1.text));
          $$ = $1;
      }
  ;

table_arguments:
    table_argument                     { EMPTY($$); PUSH($$, $1); }
  | table_arguments ',' table_argument { $$ = $1; PUSH($$, $3); }
  ;

table_argument:
    table_value            { $$ = $1; $$.span = @1; }
  | name ARROW table_value { $$ = $3; $$.span = @3; $$.name = $1; }
  ;

table_value:
    unpartitioned_value
  | unpartitioned_value PARTITION_BY name      { $$ = $1; PUSH($$.partition, $3); }
  | unpartitioned_value PARTITION_BY name_list { $$ = $1; $$.partition = $3; }
  ;

unpartitioned_value:
    expression         { $$ = (TableArgument){.value = $1}; }
  | TABLE named_table  { $$ = (TableArgument){.table = $2}; }
  | TABLE closed_query { $$ = (TableArgument){.table = FROM(FROM_QUERY, @2, .query = $2)}; }
  ;
