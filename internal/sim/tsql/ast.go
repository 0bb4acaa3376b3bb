package tsql

// Name is an object's name. DB and Owner may be empty.
type Name struct{ DB, Owner, Object string }

func (n Name) String() string {
	switch {
	case n.DB != "":
		return n.DB + "." + n.Owner + "." + n.Object
	case n.Owner != "":
		return n.Owner + "." + n.Object
	}
	return n.Object
}

// TypeName is a data type as written, with several words joined by single blanks.
type TypeName struct {
	Name string
	Args []int
}

// LiteralKind tells how a Literal was written.
type LiteralKind uint8

// The kinds of literal.
const (
	Null LiteralKind = iota
	Integer
	Decimal
	Float
	Money
	String  // bytes in the character set of the batch
	Unicode // UTF-8
	Binary  // the bytes, not their digits
)

// Expr is a scalar expression or a search condition. The parser never puts one where the other belongs.
type Expr interface{ expr() }

type scalar struct{}

func (scalar) expr() {}

type condition struct{}

func (condition) expr() {}
func (condition) test() {}

// Scalar expressions.
type (
	// Literal is a constant.
	Literal struct {
		scalar
		Kind LiteralKind
		Text string
	}
	// Column names a column, or all of them when Name is empty.
	Column struct {
		scalar
		Table Name
		Name  string
	}
	// Variable is @name or @@name.
	Variable struct {
		scalar
		Name string
	}
	// Default is the keyword in a list of values.
	Default struct{ scalar }
	// Identity numbers the rows of a select into. It is always a whole item of the select list.
	Identity struct {
		scalar
		Type TypeName
	}
	// Unary is - or ~ before an operand.
	Unary struct {
		scalar
		Op byte
		X  Expr
	}
	// Arithmetic is one of + - * / % & | ^, where + also joins strings.
	Arithmetic struct {
		scalar
		Op   byte
		L, R Expr
	}
	// Call is a function or aggregate. Name is in lower case, and count(*) has no Args.
	Call struct {
		scalar
		Name     string
		Args     []Expr
		Distinct bool
	}
	// Convert is convert or cast.
	Convert struct {
		scalar
		Type     TypeName
		NotNull  bool
		X, Style Expr
	}
	// Case is a searched case expression; the simple form is rewritten to it.
	Case struct {
		scalar
		When, Then []Expr
		Else       Expr
	}
	// Subquery yields one value.
	Subquery struct {
		scalar
		Query *Select
	}
)

// Search conditions.
type (
	// Compare has one of the operators = <> < <= > >=. Between is rewritten to two of them.
	Compare struct {
		condition
		Op   string
		L, R Expr
	}
	// Logical joins Terms by and, or by or.
	Logical struct {
		condition
		Or    bool
		Terms []Expr
	}
	// Not negates a condition.
	Not struct {
		condition
		X Expr
	}
	// IsNull tests for NULL.
	IsNull struct {
		condition
		X Expr
	}
	// Like matches a pattern.
	Like struct {
		condition
		X, Pattern, Escape Expr
	}
	// In has either a List or a Query.
	In struct {
		condition
		X     Expr
		List  []Expr
		Query *Select
	}
	// Quantified compares X with any row of a query, or with all of them. Op is as in Compare.
	Quantified struct {
		condition
		Op    string
		All   bool
		X     Expr
		Query *Select
	}
	// Exists tests whether a query has rows.
	Exists struct {
		condition
		Query *Select
	}
	// Updated is update(column) in a trigger.
	Updated struct {
		condition
		Column string
	}
)

// Stmt is a statement.
type Stmt interface {
	// Line is where the statement starts in its batch, from 1.
	Line() int
	setLine(int)
}

type stmt struct{ line int }

func (s *stmt) Line() int     { return s.line }
func (s *stmt) setLine(n int) { s.line = n }

// Item is an entry of a select list, or an assignment to Variable.
type Item struct {
	X               Expr
	Alias, Variable string
}

// Source is an entry of a from clause. Joins are flattened, left to right.
type Source struct {
	Table    Name
	Query    *Select // a derived table
	Alias    string
	Columns  []string
	Outer    bool // the inner member of a left join
	On       Expr
	HoldLock bool
	ReadPast bool
}

// Order is an entry of an order by clause.
type Order struct {
	X    Expr
	Desc bool
}

// Core is one operand of a union.
type Core struct {
	UnionAll bool // how it is joined to those before it
	Distinct bool
	Top      int // -1 without a top clause
	Items    []Item
	From     []Source
	Where    Expr
	GroupBy  []Expr
	Having   Expr
}

// Assignment is an entry of an update's set clause.
type Assignment struct {
	Column string
	X      Expr
}

// Statements that read and write rows.
type (
	// Select is a query, or assigns variables.
	Select struct {
		stmt
		Cores     []*Core
		Into      Name
		OrderBy   []Order
		Isolation int // -1 without an at isolation clause
	}
	// Insert has either Values or a Query.
	Insert struct {
		stmt
		Table   Name
		Columns []string
		Values  []Expr
		Query   *Select
	}
	// Modify is an update, or a delete when Set is empty.
	Modify struct {
		stmt
		Top   int
		Table Source
		Set   []Assignment
		From  []Source
		Where Expr
	}
	// WriteText replaces a long value through its text pointer.
	WriteText struct {
		stmt
		Column        *Column
		Pointer, Data Expr
	}
	// Truncate empties a table.
	Truncate struct {
		stmt
		Table Name
	}

	// Reorg is reorg rebuild.
	Reorg struct {
		stmt
		Table Name
	}
	// UpdateStatistics may name an Index or Columns.
	UpdateStatistics struct {
		stmt
		Table   Name
		Index   string
		Columns []string
	}
	// Lock is lock table. Wait is in seconds, or -1.
	Lock struct {
		stmt
		Table     Name
		Exclusive bool
		Wait      int
	}
)

// Parameter declares a variable or a procedure's parameter.
type Parameter struct {
	Name    string
	Type    TypeName
	Default Expr
	Output  bool
}

// Argument is passed to a procedure, by position when Name is empty.
type Argument struct {
	Name   string
	X      Expr
	Output bool
}

// Statements that control a batch or a session.
type (
	// Declare declares variables.
	Declare struct {
		stmt
		Variables []Parameter
	}
	// Block is begin ... end.
	Block struct {
		stmt
		Body []Stmt
	}
	// If has an optional Else.
	If struct {
		stmt
		Cond       Expr
		Then, Else Stmt
	}
	// While is a loop.
	While struct {
		stmt
		Cond Expr
		Body Stmt
	}
	// Command is a statement of a verb and plain operands: break, continue, return, print, raiserror, waitfor, kill,
	// use, begin, commit, rollback, save, "rollback trigger", exec (of a string), checkpoint, dump (with its device,
	// if any), "extend data", "extend log", "create login" (with a password and a database), "drop login", and
	// dbcc's gettrunc, settrunc, log, traceon and traceoff.
	Command struct {
		stmt
		Verb string
		Name string
		Args []Expr
	}
	// Set changes session options. Value is 1 for on and 0 for off.
	Set struct {
		stmt
		Options []string
		Table   Name
		Value   Expr
	}
	// Exec calls a procedure, and puts its status in the variable Status.
	Exec struct {
		stmt
		Status string
		Proc   Name
		Args   []Argument
	}
)

// Formula is an expression that the catalog keeps, with its text.
type Formula struct {
	X    Expr
	Text string
}

// ColumnDef defines a column. Its constraints are moved to the table's.
type ColumnDef struct {
	Name          string
	Type          TypeName
	Null, NotNull bool
	Identity      bool
	Encrypted     bool
	Compression   int // the level of a long value
	InRow         bool
	InRowLength   int // 0 if none was given
	Default       *Formula
	Computed      *Formula
	Materialized  bool
}

// IndexKey is a column or an expression in an index.
type IndexKey struct {
	Formula
	Desc bool
}

// Constraint is a check, a reference to another table, or else a unique or primary key.
type Constraint struct {
	Name                    string
	Column                  string // the one in whose definition it stands, if any
	Primary                 bool
	Clustered, NonClustered bool
	Keys                    []IndexKey
	Check                   *Formula
	References              Name
	Referenced              []string
}

// Events is a set of the operations that fire a trigger.
type Events uint8

// The operations.
const (
	OnDelete Events = 1 << iota
	OnInsert
	OnUpdate
)

// Statements that define objects and rights.
type (
	// CreateTable creates a table.
	CreateTable struct {
		stmt
		Table          Name
		Columns        []ColumnDef
		Constraints    []Constraint
		LockScheme     string
		IdentityGap    int
		Compression    string // none, row or page
		LOBCompression int
	}
	// AlterTable has one Action: add, modify, replace, drop, "drop constraint", enable, disable or lock.
	AlterTable struct {
		CreateTable
		Action string
		Names  []string
	}
	// CreateIndex creates an index.
	CreateIndex struct {
		stmt
		Name              string
		Table             Name
		Unique, Clustered bool
		Keys              []IndexKey
	}
	// CreateModule creates a view, trigger or procedure, as Kind says. Text is the whole batch.
	CreateModule struct {
		stmt
		Kind       string
		Name       Name
		Replace    bool
		Text       string
		Columns    []string
		Query      *Select
		Table      Name
		Events     Events
		Order      int
		Parameters []Parameter
		Body       []Stmt
	}
	// CreateDatabase creates a database.
	CreateDatabase struct {
		stmt
		Name string
	}
	// Drop removes tables, views, triggers, procedures or indexes. An index's table is in its name's Owner.
	Drop struct {
		stmt
		Kind  string
		Names []Name
	}
	// Grant gives or takes Roles, or Actions on an Object or in the database.
	Grant struct {
		stmt
		Revoke   bool
		Roles    []string
		Actions  []string
		Object   Name
		Grantees []string
	}
)
