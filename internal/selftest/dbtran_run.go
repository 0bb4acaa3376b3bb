package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/sqlany"
	"github.com/syphon-cdc/syphon/internal/wire/dbtran"
)

// dbtranRunCases are about dbtran's options, its markers and messages, and the log's offsets.
var dbtranRunCases = []anywhereCase{
	{"dbtran-runs", "dbtran takes its password through /dev/fd, Syphon's options and an empty range, and says what it read", dbtranRuns},
	{"dbtran-syntax", "the parser reads every kind of statement, with every type of value", dbtranSyntax},
	{"dbtran-console", "dbtran's messages give offsets that hold what it has translated", dbtranConsole},
	{"dbtran-offsets", "the log's properties lie on the right sides of a commit's offset", dbtranOffsets},
	{"dbtran-log-size", "FileSize gives the size of the log in pages", dbtranLogSize},
	{"dbtran-range", "-ir gives a transaction whole from its commit's offset on, and no earlier one", dbtranRange},
	{"dbtran-begin", "a transaction comes with BEGIN TRANSACTION, even if that is before the range", dbtranBegin},
	{"dbtran-connect", "a transaction comes with its user, even if the login is before the range", dbtranConnect},
	{"dbtran-exclude", "-x leaves out a user's changes, and what they cascade to, and no others", dbtranExclude},
}

// syncPatience is how long a commit may take to reach the disk, as with delayed_commits.
const syncPatience = 5 * time.Second

// logOffsets is what the server says of its log.
type logOffsets struct {
	synced, committed, end uint64
	timeline, path         string
}

func readOffsets(ctx context.Context, db *sqlany.DB) (o logOffsets, err error) {
	err = db.With(ctx, func(c *sqlany.Conn) error {
		return c.Each(ctx, `SELECT DB_PROPERTY('LastSyncedRedoPos'), DB_PROPERTY('LastCommitRedoPos'), DB_PROPERTY('CurrentRedoPos'),
DB_PROPERTY('CurrentTimelineID'), DB_PROPERTY('LogName')`, nil, func(r *sqlany.Rows) error {
			o = logOffsets{uint64(r.Int(0)), uint64(r.Int(1)), uint64(r.Int(2)), r.String(3), r.String(4)}
			return nil
		})
	})
	return o, err
}

func (l *anywhereLab) offsets() (o logOffsets) {
	if !l.stopped() {
		var err error
		o, err = readOffsets(l.ctx, l.db)
		l.check("reading the log's properties", err)
	}
	return o
}

// logged is a statement of the log about one of the case's tables.
type logged struct {
	kind dbtran.Kind
	// label is the table's name without the case's prefix.
	label, user     string
	before, after   image
	begun, rewrites bool
	// commit is the offset of its transaction's, or 0 for DDL that has none.
	commit uint64
}

// translation is what one run of dbtran says of the case's tables.
type translation struct {
	dbtran.Console
	statements []logged
}

// show gives each statement's kind and table, and the columns of the rows that it has.
func (t translation) show(columns ...string) (lines []string) {
	for _, s := range t.statements {
		words := []string{s.kind.String() + marks(s.rewrites, " rewriting"), s.label}
		for _, row := range []image{s.before, s.after} {
			if row != nil && len(columns) > 0 {
				words = append(words, row.show(columns...))
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// translate runs dbtran as a poll does, and parses all that it writes.
func (l *anywhereLab) translate(from uint64, excluded ...string) (t translation) {
	if l.needLog(); l.stopped() {
		return t
	}
	sql, w := io.Pipe()
	parsed := make(chan error)
	go func() {
		err := contain.Call(l.ctx, func() error { return l.collect(dbtran.NewParser(sql, l.scratch.database.Codec), &t.statements) })
		_, _ = io.Copy(io.Discard, sql) // the pipe has no fault of its own
		parsed <- err
	}()
	span, err := l.capture(excluded...).Translate(l.ctx, from, w, io.Discard)
	_ = w.Close() // it cannot fail
	unreadable := <-parsed
	l.check("running dbtran", err)
	l.check("parsing", unreadable)
	t.Console = span
	return t
}

// collect keeps nothing of other tables, so that no detail of a result can have their data.
func (l *anywhereLab) collect(p *dbtran.Parser, found *[]logged) error {
	var conn uint32
	for open := 0; ; {
		s, err := p.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if s.Conn != conn {
			conn, open = s.Conn, len(*found)
		}
		if s.Kind == dbtran.Commit {
			for ; open < len(*found); open++ {
				(*found)[open].commit = s.Offset
			}
		}
		for _, name := range append(slices.Clip(s.Names), s.Table) {
			if label, ours := strings.CutPrefix(strings.ToLower(string(name)), l.prefix); ours {
				*found = append(*found, logged{kind: s.Kind, label: label, user: string(s.User), before: imageOf(s.Before), after: imageOf(s.After), begun: s.Begun, rewrites: s.Rewrites})
				break
			}
		}
	}
}

func imageOf(row dbtran.Row) (m image) {
	for len(row) > 0 {
		if m == nil {
			m = image{}
		}
		name, v, rest, _ := row.Next() // the parser has just made it
		if row, m[string(name)] = rest, cell(v.Raw); v.Type == dbtran.Null {
			m[string(name)] = null
		}
	}
	return m
}

func dbtranRuns(l *anywhereLab) { l.check("running dbtran", l.broken) }

// dbtranSyntax writes all before it looks, so that the transcript has each form whatever fails.
func dbtranSyntax(l *anywhereLab) {
	from := l.offsets().end
	all := slices.Concat(anywhereIntegers, anywhereDecimals, anywhereFloats, anywhereTimes, anywhereTexts, anywhereNationals, anywhereBinaries, anywhereLongValues[1:])
	var want []string
	for _, shape := range [][2]string{{"keyed", " PRIMARY KEY"}, {"bare", ""}} {
		t := createEdgeTable(l.script, shape[0], shape[1], all)
		t.insert(1)
		var set []string
		for _, c := range t.columns {
			set = append(set, c.name+" = "+c.literals[1])
		}
		l.exec("UPDATE %s SET %s WHERE id = 3", t.name, strings.Join(set, ", "))
		l.each(t.name, "DELETE FROM %s WHERE id = 2", "CREATE INDEX by_v ON %s (v)", "ALTER TABLE %s ADD added int NULL", "DROP TABLE %s")
		for _, kind := range strings.Fields("insert insert insert update delete alter drop") {
			want = append(want, kind+" "+shape[0])
		}
	}
	l.equal("the statements", l.translate(from).show(), want...)
}

// commitOne commits a row, and returns the log before and after that, and its translation.
func (l *anywhereLab) commitOne() (before, after logOffsets, commit uint64, t translation) {
	table := l.items(0)
	before = l.offsets()
	l.exec("INSERT %s VALUES (1, 0)", table)
	after = l.offsets()
	t = l.translate(before.end)
	if l.equal("the statements", t.show(), "insert items"); !l.stopped() {
		commit = t.statements[0].commit
	}
	return before, after, commit, t
}

// ascending fails the case unless each offset is at most the next.
func (l *anywhereLab) ascending(what string, offsets ...uint64) {
	if !slices.IsSorted(offsets) {
		l.failf("%s are out of order: %d", what, offsets)
	}
}

func dbtranConsole(l *anywhereLab) {
	before, after, commit, t := l.commitOne()
	l.ascending("dbtran's start, CurrentRedoPos before a commit, and the commit", t.Start, before.end, commit)
	l.ascending("the commit + 1, LastCommitRedoPos, dbtran's end, and CurrentRedoPos after the run", commit+1, after.committed, t.End, l.offsets().end)
}

func dbtranOffsets(l *anywhereLab) {
	before, after, commit, _ := l.commitOne()
	l.ascending("LastCommitRedoPos before a commit, and the commit", before.committed, commit)
	l.ascending("LastSyncedRedoPos before a commit, and the commit", before.synced, commit)
	l.ascending("the commit + 1, LastCommitRedoPos, and CurrentRedoPos", commit+1, after.committed, l.offsets().end)
	deadline := time.Now().Add(l.patience)
	l.until(func() bool { return l.offsets().synced > commit || time.Now().After(deadline) })
	l.ascending("the commit + 1, LastSyncedRedoPos, and CurrentRedoPos", commit+1, l.offsets().synced, l.offsets().end)
	if before.timeline != after.timeline {
		l.failf("CurrentTimelineID changed with a commit")
	}
}

func dbtranLogSize(l *anywhereLab) {
	t := l.translate(l.offsets().end)
	if l.stopped() {
		return
	}
	held, err := l.capture().Held(l.ctx)
	l.check("reading the log's size", err)
	// A file has room to spare, and its last page may not have been written.
	if content := int64(t.End - t.Start); held.Bytes <= 0 || held.Bytes+int64(l.scratch.server.PageSize) < content {
		l.failf("the log's size is given as %d bytes, but its offsets span %d", held.Bytes, content)
	}
}

func dbtranRange(l *anywhereLab) {
	t := l.items(0)
	from := l.offsets().end
	l.connect().each(t, "INSERT %s VALUES (1, 0)", "COMMIT", "INSERT %s VALUES (2, 0)", "INSERT %s VALUES (3, 0)", "COMMIT", "INSERT %s VALUES (4, 0)", "COMMIT")
	all := l.translate(from)
	if l.equal("from before three transactions", all.show("id"), "insert items 1", "insert items 2", "insert items 3", "insert items 4"); !l.stopped() {
		l.equal("from the second's commit", l.translate(all.statements[1].commit).show("id"), "insert items 2", "insert items 3", "insert items 4")
	}
}

// straddle commits a transaction that began before the range, and returns its two statements.
func (l *anywhereLab) straddle() []logged {
	t, s := l.items(0), l.connect()
	s.exec("INSERT %s VALUES (1, 0)", t)
	l.exec("INSERT %s VALUES (2, 0)", t)
	from := l.offsets().end
	s.each(t, "INSERT %s VALUES (3, 0)", "COMMIT")
	got := l.translate(from)
	l.equal("a transaction that began before the range", got.show("id"), "insert items 1", "insert items 3")
	return got.statements
}

func dbtranBegin(l *anywhereLab) {
	if slices.ContainsFunc(l.straddle(), func(s logged) bool { return !s.begun }) {
		l.failf("the transaction has no BEGIN TRANSACTION")
	}
}

func dbtranConnect(l *anywhereLab) {
	for _, s := range l.straddle() {
		if s.user == "" {
			l.failf("no CONNECT record names the transaction's user")
		} else if !strings.EqualFold(s.user, l.scratch.database.User) {
			l.failf("the transaction is given as another user's")
		}
	}
}

func dbtranExclude(l *anywhereLab) {
	parent := l.family()
	from := l.offsets().end
	l.exec("DELETE FROM %s WHERE id = 1", parent)
	l.equal("without this login", l.translate(from, "dbo", l.scratch.database.User).show())
	l.equal("without another user", slices.Sorted(slices.Values(l.translate(from, "SYS").show())), "delete child", "delete items")
}

// family creates two items, and a child of each whose v follows its id.
func (l *anywhereLab) family() (parent string) {
	parent = l.items(2)
	child := l.table("child", fmt.Sprintf("(id int NOT NULL PRIMARY KEY, v int NOT NULL REFERENCES %s (id) ON UPDATE CASCADE ON DELETE CASCADE)", parent))
	l.each(child, "INSERT %s VALUES (11, 1)", "INSERT %s VALUES (12, 2)")
	return parent
}
