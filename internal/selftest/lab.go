package selftest

import (
	"cmp"
	"context"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// lab is where one case works on ASE. Its own session is the product's pool of connections.
type lab struct {
	*run
	*session
	trial
	// logged is set for a case of the log, and unconnected if its pipeline did not start.
	logged, unconnected bool
	// scans is set for one of log scanning, marks if its tables are to be marked, and
	// refused if Syphon does not take this database's log.
	scans, marks, refused bool
	doubts                doubts
}

func (r *run) newLab(ctx context.Context, number int) *lab {
	l := &lab{run: r, trial: trial{ctx: ctx, prefix: r.scratch.prefix(number)}}
	l.session = l.sessionOn(r.source)
	// By then the case's sessions have ended, and so have its transactions.
	l.closers = append(l.closers, func() {
		// Tables that the shared pipeline follows go when it does.
		if l.shared == nil && !l.claimed {
			_ = l.scratch.remove(l.ctx, l.prefix) // the end of the run tries again, and reports
		}
	})
	return l
}

func (r *run) try(ctx context.Context, c testCase, number int) error {
	l := r.newLab(ctx, number)
	return l.conduct(func() { c.run(l) })
}

// table creates a table with that definition, from its opening parenthesis on.
func (l *lab) table(label, definition string) string {
	l.exec("create table %s %s", l.name(label), l.locked(definition))
	return l.name(label)
}

// items creates the table that most cases use, with ids from 1 to rows, and v 0.
func (l *lab) items(rows int) string {
	t := l.table("items", "(id int not null primary key, v int not null) lock datarows")
	l.fill(t, 1, rows)
	return t
}

// fill adds rows to a table of items.
func (l *lab) fill(table string, first, last int) {
	l.exec("declare @i int select @i = %d while @i <= %d begin insert %s values (@i, 0) select @i = @i + 1 end", first, last, table)
}

// grabsIdentities reports whether each session takes identity values in blocks.
func (l *lab) grabsIdentities() bool {
	return l.number("select r.value from master..sysconfigures c, master..syscurconfigs r where c.config = r.config and c.name = 'identity grab size'") != 1
}

// needImages skips the case on a server where Syphon logs only keys.
func (l *lab) needImages() {
	if l.grabsIdentities() {
		l.skipf("`identity grab size` is not 1, so Syphon logs only keys and does not rely on this")
	}
}

// connect opens a session that keeps its options and its transaction from one
// batch to the next, as an application's does.
func (l *lab) connect() *session { return l.connectWith(*l.Source) }

func (l *lab) connectWith(settings config.Source) *session {
	source, err := oneConnection(settings)
	if l.check("connecting", err); err == nil {
		l.closers = append(l.closers, source.Close)
	}
	return l.sessionOn(source)
}

// session runs SQL on ASE.
type session struct {
	script
	source *ase.Source
}

func (l *lab) sessionOn(source *ase.Source) *session {
	return &session{script{&l.trial, aseServer{source}}, source}
}

type aseServer struct{ *ase.Source }

func (s aseServer) Cells(ctx context.Context, sql string, row func([]string)) error {
	var unread error
	err := s.Rows(ctx, sql, func(q *ase.Query) {
		cells := make([]string, len(q.Values()))
		for i, raw := range q.Values() {
			var err error
			cells[i], err = q.Columns()[i].Text(raw, q.Charset())
			unread = cmp.Or(unread, err)
		}
		row(cells)
	})
	return cmp.Or(unread, err)
}
