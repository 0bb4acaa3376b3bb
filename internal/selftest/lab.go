package selftest

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// lab is where one case works. It keeps the first failure or skip, after which
// its methods do nothing and return zero values, so a case reads as a plain
// list of steps.
//
// Its own session is the product's pool of connections.
type lab struct {
	*run
	*session
	ctx     context.Context
	prefix  string
	err     error
	closers []func()
	// logged is set for a case of the log, and unconnected if its pipeline did not start.
	logged, unconnected bool
}

func (r *run) newLab(ctx context.Context, number int) *lab {
	l := &lab{run: r, ctx: ctx, prefix: r.scratch.prefix(number)}
	l.session = &session{lab: l, source: r.source}
	return l
}

// close ends the case's sessions, and so its transactions, and drops its objects.
func (l *lab) close() {
	for _, closer := range slices.Backward(l.closers) {
		closer()
	}
	// Tables that the shared pipeline follows go when it does.
	if l.shared == nil {
		_ = l.scratch.remove(l.ctx, l.prefix) // the end of the run tries again, and reports
	}
}

func (l *lab) stopped() bool { return l.err != nil }

func (l *lab) stop(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *lab) failf(format string, args ...any) { l.stop(fmt.Errorf(format, args...)) }
func (l *lab) skipf(format string, args ...any) { l.stop(skip(fmt.Sprintf(format, args...))) }

// check stops the case if a step failed. A right or an option that is lacking
// skips it, since the fact was never put to the test.
func (l *lab) check(step string, err error) {
	switch number := ase.Number(err); {
	case err == nil:
	case isDenied(err):
		l.skipf("the login lacks a permission for %s (error %d)", step, number)
	case number != 0 && strings.Contains(strings.ToLower(err.Error()), "select into"):
		l.skipf("%s needs the database option `select into`, which is off", step)
	default:
		l.stop(&stepError{step, err})
	}
}

// equal fails the case at the first row that differs.
func (l *lab) equal(what string, got []string, want ...string) {
	for i := range max(len(got), len(want)) {
		if g, w := rowAt(got, i), rowAt(want, i); g != w {
			l.failf("%s: got %s, want %s", what, g, w)
			return
		}
	}
}

// rowAt shortens a long row, and keeps it distinct from others.
func rowAt(rows []string, i int) string {
	if i >= len(rows) {
		return "no row"
	}
	if row := rows[i]; len(row) > 100 {
		return fmt.Sprintf("%q... (%d bytes, checksum %08x)", row[:40], len(row), crc32.ChecksumIEEE([]byte(row)))
	}
	return strconv.Quote(rows[i])
}

// name gives the name of a scratch object, which needs no quoting.
func (l *lab) name(label string) string { return l.prefix + label }

// table creates a table with that definition, from its opening parenthesis on.
func (l *lab) table(label, definition string) string {
	l.exec("create table %s %s", l.name(label), definition)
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
	return &session{lab: l, source: source}
}

// session runs SQL for a lab.
type session struct {
	lab    *lab
	source *ase.Source
}

// attempt runs a batch whose error the case judges for itself.
func (s *session) attempt(format string, args ...any) error {
	if s.lab.stopped() {
		return nil
	}
	return s.source.Exec(s.lab.ctx, fmt.Sprintf(format, args...))
}

func (s *session) exec(format string, args ...any) {
	s.lab.check(stepOf(fmt.Sprintf(format, args...)), s.attempt(format, args...))
}

// stepOf names a batch by its start.
func stepOf(sql string) string {
	words := strings.Fields(sql)
	if len(words) > 10 {
		words = append(words[:10], "...")
	}
	return fmt.Sprintf("`%.200s`", strings.Join(words, " "))
}

// rows gives each row of a batch as its cells joined by |.
func (s *session) rows(format string, args ...any) (rows []string) {
	if s.lab.stopped() {
		return nil
	}
	sql := fmt.Sprintf(format, args...)
	s.lab.check(stepOf(sql), s.source.Rows(s.lab.ctx, sql, func(q *ase.Query) {
		cells := make([]string, len(q.Values()))
		for i, raw := range q.Values() {
			var err error
			cells[i], err = q.Columns()[i].Text(raw, q.Charset())
			s.lab.check(stepOf(sql), err)
		}
		rows = append(rows, strings.Join(cells, "|"))
	}))
	return rows
}

// value gives the one row of a batch.
func (s *session) value(format string, args ...any) string {
	rows := s.rows(format, args...)
	if len(rows) != 1 {
		s.lab.failf("%s gave %d rows, want 1", stepOf(fmt.Sprintf(format, args...)), len(rows))
		return ""
	}
	return rows[0]
}

func (s *session) number(format string, args ...any) int {
	text := s.value(format, args...)
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		s.lab.failf("%s gave %q, want a number", stepOf(fmt.Sprintf(format, args...)), text)
	}
	return n
}

// expect fails the case unless the batch gives these rows.
func (s *session) expect(what, sql string, want ...string) {
	s.lab.equal(what, s.rows("%s", sql), want...)
}
