package selftest

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/sqlany"
)

// caseTimeout ends a case that is stuck. A healthy one takes a few seconds.
const caseTimeout = 2 * time.Minute

// trial is one try of one case. It keeps the first failure or skip, after which
// its methods do nothing and return zero values, so a case reads as a plain
// list of steps.
type trial struct {
	ctx     context.Context
	prefix  string
	err     error
	closers []func()
	// lockScheme, if set, is that of all its tables on ASE.
	lockScheme string
}

// conduct runs the steps within the time limit, and clears up.
func (l *trial) conduct(steps func()) error {
	var cancel func()
	l.ctx, cancel = context.WithTimeout(l.ctx, caseTimeout)
	defer cancel()
	defer l.clear()
	if steps(); l.err != nil && errors.Is(l.ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not end within %s: %w", caseTimeout, l.err)
	}
	return l.err
}

// clear runs the closers, last first.
func (l *trial) clear() {
	for _, closer := range slices.Backward(l.closers) {
		closer()
	}
}

func (l *trial) stopped() bool { return l.err != nil }

func (l *trial) stop(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *trial) failf(format string, args ...any) { l.stop(fmt.Errorf(format, args...)) }
func (l *trial) skipf(format string, args ...any) { l.stop(skip(fmt.Sprintf(format, args...))) }

// check stops the case if a step failed. A right or an option that is lacking
// skips it, since the fact was never put to the test.
func (l *trial) check(step string, err error) {
	switch number := ase.Number(err); {
	case err == nil:
	case sqlany.Code(err) == sqlany.CodeDenied:
		l.skipf("the login lacks a privilege for %s", step)
	case isDenied(err):
		l.skipf("the login lacks a permission for %s (error %d)", step, number)
	case number != 0 && strings.Contains(strings.ToLower(err.Error()), "select into"):
		l.skipf("%s needs the database option `select into`, which is off", step)
	default:
		l.stop(&stepError{step, err})
	}
}

// equal fails the case at the first row that differs.
func (l *trial) equal(what string, got []string, want ...string) {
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
func (l *trial) name(label string) string { return l.prefix + label }

// locked gives a table's definition, from its opening parenthesis on, the trial's lock scheme.
func (l *trial) locked(definition string) string {
	if l.lockScheme == "" {
		return definition
	}
	columns, _, _ := strings.Cut(definition, " lock ")
	return columns + " lock " + l.lockScheme
}

// until returns once done does, or the case has stopped.
func (l *trial) until(done func() bool) {
	for !l.stopped() && !done() {
		select {
		case <-time.After(pollInterval):
		case <-l.ctx.Done():
			l.check("waiting for the log", l.ctx.Err())
		}
	}
}

// server takes a case's SQL.
type server interface {
	Exec(ctx context.Context, sql string) error
	// Cells gives each row as text.
	Cells(ctx context.Context, sql string, row func([]string)) error
}

// script runs SQL for a trial.
type script struct {
	trial  *trial
	server server
}

// attempt runs a batch whose error the case judges for itself.
func (s script) attempt(format string, args ...any) error {
	if s.trial.stopped() {
		return nil
	}
	return s.server.Exec(s.trial.ctx, fmt.Sprintf(format, args...))
}

func (s script) exec(format string, args ...any) {
	s.trial.check(stepOf(fmt.Sprintf(format, args...)), s.attempt(format, args...))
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
func (s script) rows(format string, args ...any) (rows []string) {
	if s.trial.stopped() {
		return nil
	}
	sql := fmt.Sprintf(format, args...)
	s.trial.check(stepOf(sql), s.server.Cells(s.trial.ctx, sql, func(cells []string) { rows = append(rows, strings.Join(cells, "|")) }))
	return rows
}

// value gives the one row of a batch.
func (s script) value(format string, args ...any) string {
	rows := s.rows(format, args...)
	if len(rows) != 1 {
		s.trial.failf("%s gave %d rows, want 1", stepOf(fmt.Sprintf(format, args...)), len(rows))
		return ""
	}
	return rows[0]
}

func (s script) number(format string, args ...any) int {
	text := s.value(format, args...)
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		s.trial.failf("%s gave %q, want a number", stepOf(fmt.Sprintf(format, args...)), text)
	}
	return n
}

// expect fails the case unless the batch gives these rows.
func (s script) expect(what, sql string, want ...string) {
	s.trial.equal(what, s.rows("%s", sql), want...)
}
