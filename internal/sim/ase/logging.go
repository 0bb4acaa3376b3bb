package ase

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// This file writes what sessions do to their databases' logs. Nothing is written unless the table is marked for
// replication or the log has a secondary truncation point.

const (
	checkpointSPID = 6
	// suspendedPoll is how often a suspended writer looks for room in the log.
	suspendedPoll = 2 * time.Millisecond
)

// branch is a session's open transaction in one database's log.
type branch struct {
	log *translog.Log
	*translog.Transaction
	// starts has the first replicated record of each statement, which is where a partial rollback may lead.
	starts []statementStart
}

type statementStart struct {
	statement int
	change    int // its place in session.undo
	at        translog.Position
}

func (o *object) isLogged() bool { return o.marking != nil || o.db.log.Held() }

func (db *database) isLogFull() bool {
	limit := db.srv.opts.LogPages
	return limit > 0 && db.logPages() >= limit
}

// awaitLogSpace suspends the session while a log is full. Other sessions may run before it returns.
func (s *session) awaitLogSpace(db *database) {
	if !db.isLogFull() {
		return
	}
	s.out.message(leveled(10, 7415, "The transaction log in database %s is almost full.  Your transaction is being suspended until space is made available in the log.", db.name))
	db.logCheckpoint() // or the truncation point could never pass the last transaction's begin
	s.suspended = true
	defer func() { s.suspended = false }()
	db.checkpoint(false)
	for db.isLogFull() {
		if db.disk != nil && db.options["trunc log on chkpt"] {
			db.disk.TruncateLog()
		}
		s.Sleep(time.Now().Add(suspendedPoll))
	}
}

func (s *session) beginLogged(db *database, name string, implicit bool) *translog.Transaction {
	if s.author == nil {
		hash := fmt.Sprintf("0x%x", sha256.Sum256([]byte(s.login.password)))
		s.author = &translog.Author{Login: s.login.name, PasswordHash: hash, SPID: int(s.spid)}
	}
	t := &translog.Transaction{Name: name, Author: s.author, Implicit: implicit, Time: now()}
	db.log.Begin(t)
	return t
}

var implicitNames = [...]string{translog.Insert: "_ins", translog.Update: "_upd", translog.Delete: "_del", translog.TextRow: "_writetext"}

// branchIn returns the session's transaction in a log, which begins with its first write there.
func (s *session) branchIn(db *database, write translog.Kind) *branch {
	for i := range s.branches {
		if s.branches[i].log == db.log {
			return &s.branches[i]
		}
	}
	name := implicitNames[write]
	if s.explicit {
		name = cmp.Or(s.tranName, []string{"_user_transaction", "_chained_transaction"}[btoi(s.chained)])
	}
	s.branches = append(s.branches, branch{log: db.log, Transaction: s.beginLogged(db, name, !s.explicit)})
	return &s.branches[len(s.branches)-1]
}

// logRow logs a write, whose place in s.undo is given. A row that it does not have is empty.
func (s *session) logRow(o *object, kind translog.Kind, change int, before, after string) {
	b := s.branchIn(o.db, kind)
	if o.marking == nil || kind == translog.Delete && s.srv.deviates(LTLOmitsDeletes) {
		b.log.Occupy(len(before) + len(after))
		return
	}
	r := translog.Record{Kind: kind, Transaction: b.Transaction, Table: o.replica(), Before: before, After: after}
	if o.marking.hasLong {
		s.logLongRow(b, &r)
	} else {
		b.log.Append(&r)
	}
	if n := len(b.starts); r.At != 0 && (n == 0 || b.starts[n-1].statement != s.statements) {
		b.starts = append(b.starts, statementStart{s.statements, change, r.At})
	}
}

// logUndo logs that all but the first mark changes are taken back. If not sent, only the session knows of it.
func (s *session) logUndo(mark int, sent bool) {
	for i := range s.branches {
		b := &s.branches[i]
		kept := len(b.starts)
		for kept > 0 && b.starts[kept-1].change >= mark {
			kept--
		}
		if kept < len(b.starts) && sent {
			b.log.Append(&translog.Record{Kind: translog.RollbackTo, Transaction: b.Transaction, Undone: b.starts[kept].at})
		}
		b.starts = b.starts[:kept]
	}
}

// logEnd must come before the transaction's locks are released, so that the log has commits in their true order.
func (s *session) logEnd(committed bool) {
	how := translog.Rollback
	if committed && (s.explicit || len(s.undo) > 0) || s.srv.deviates(LTLCommitsRollback) { // a lone statement that failed is rolled back
		how = translog.Commit
	}
	for _, b := range s.branches {
		b.log.End(b.Transaction, how, now())
	}
	for _, b := range s.diskBranches {
		b.End(committed && (s.explicit || len(s.undo) > 0))
	}
	s.branches, s.diskBranches = reuse(s.branches), reuse(s.diskBranches)
}

// logEmpty logs a transaction of which an agent sends only the name.
func (s *session) logEmpty(db *database, name string) {
	if db.log.Held() {
		db.log.End(s.beginLogged(db, name, false), translog.Commit, now())
	}
}

func definitionName(command string) string {
	return "_" + strings.ReplaceAll(strings.ToUpper(command), " ", "_")
}

// logDefinition logs a command such as CREATE TABLE, once it has succeeded.
func (s *session) logDefinition(db *database, command string) {
	if !s.srv.deviates(LTLOmitsDDL) {
		s.logEmpty(db, definitionName(command))
	}
}

func (s *session) logTruncate(o *object) {
	if o.marking == nil || s.srv.deviates(LTLOmitsTruncate) {
		s.logDefinition(o.db, truncateCommand)
		return
	}
	t := s.beginLogged(o.db, definitionName(truncateCommand), false)
	o.db.log.Append(&translog.Record{Kind: translog.Truncate, Transaction: t, Table: o.replica()})
	o.db.log.End(t, translog.Commit, now())
}

// logCheckpoint logs what a truncation of the log leaves in it.
func (db *database) logCheckpoint() {
	if db.log.Held() {
		t := &translog.Transaction{Name: "_dmpxact", Author: &translog.Author{SPID: checkpointSPID}, Time: now()}
		db.log.Begin(t)
		db.log.Append(&translog.Record{Kind: translog.Purge, Transaction: t})
		db.log.End(t, translog.Commit, now())
	}
}

// logLongRow logs a row with a state in place of each long value, and then the values that are replicated.
func (s *session) logLongRow(b *branch, r *translog.Record) {
	t, whole := r.Table, *r
	before, after := make([]datum.Value, t.Layout.Len()), make([]datum.Value, t.Layout.Len())
	t.Layout.Decode(r.Before, before)
	t.Layout.Decode(r.After, after)
	var following []int
	longChanged, otherChanged := false, false
	for i, col := range t.Columns {
		was, is := &before[col.Position], &after[col.Position]
		changed := *was != *is
		if !col.Type.Kind.IsLong() {
			otherChanged = otherChanged || changed
			continue
		}
		longChanged = longChanged || changed
		sent := col.Replication != translog.Never && r.After != "" && (changed || col.Replication == translog.Always && r.Kind != translog.TextRow)
		if sent && !is.Null {
			following = append(following, i)
		} else if changed {
			b.log.Occupy(len(is.S))
		}
		*was, *is = longState(*was, false, false), longState(*is, sent, changed)
	}
	if r.Kind == translog.TextRow && following == nil ||
		r.Kind == translog.Update && longChanged && !otherChanged && s.srv.deviates(LTLOmitsLongUpdate) {
		return
	}
	if r.Before != "" {
		r.Before = string(t.Layout.Append(nil, before))
	}
	if r.After != "" {
		r.After = string(t.Layout.Append(nil, after))
	}
	b.log.Append(r)
	for _, i := range following {
		s.logLongValue(b, &whole, i)
	}
}

func longState(v datum.Value, sent, changed bool) datum.Value {
	switch {
	case v.Null && sent && changed:
		return str(translog.SetToNull)
	case v.Null:
		return str(translog.NoPointer)
	case sent:
		return str(translog.Follows)
	}
	return str(translog.NotSent)
}

// logLongValue logs a column of a record's row in pieces, each of which is what a text page holds.
func (s *session) logLongValue(b *branch, row *translog.Record, column int) {
	t, col := row.Table, row.Table.Columns[column]
	v := t.Layout.Get(row.After, col.Position)
	piece := translog.Piece{Column: column, Changed: v != t.Layout.Get(row.Before, col.Position)}
	if col.Type.Kind == datum.UniText {
		v.S = string(datum.SwapUnits(datum.AppendUTF16(nil, v.S)))
	}
	size := s.srv.opts.PageSize / 2048 * 1800
	for piece.Length = len(v.S); piece.Offset == 0 || piece.Offset < len(v.S); piece.Offset += size {
		data := v.S[piece.Offset:min(piece.Offset+size, len(v.S))]
		b.log.Append(&translog.Record{Kind: translog.Text, Transaction: b.Transaction, Table: t, Piece: piece, After: data})
	}
}

// logPage is where the session's transaction, which is the oldest, starts in a log, or would if it had been logged.
func (s *session) logPage(db *database) uint32 {
	if db.disk != nil {
		return cmp.Or(db.disk.Extent().OldestOpen, db.disk.Extent().Last)
	}
	if i := slices.IndexFunc(s.branches, func(b branch) bool { return b.log == db.log }); i >= 0 {
		return s.branches[i].Begin.Page()
	}
	return db.log.Last().Page()
}
