package selftest

import (
	"context"
	"fmt"
	"io"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// These cases call dbcc themselves, so that a failure names the form or the field.

// What the second argument of dbcc log makes of the third and fourth.
const (
	fromAnEnd  = 0
	fromAPlace = -1
)

// tryList stops a listing that runs past its count, which might be of the whole log.
func (l *lab) tryList(form int, at dbcclog.ID, count int) (records []dbcclog.Record, err error) {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	most := max(count, -count)
	parser := dbcclog.NewParser(func(r *dbcclog.Record) {
		if len(records) <= most {
			records = append(records, *r)
		} else {
			cancel()
		}
	})
	const sql = "declare @db int select @db = db_id() dbcc traceon(3604) dbcc log(@db, %d, %d, %d, %d, -1, 0) dbcc traceoff(3604)"
	q, err := l.run.source.Query(ctx, fmt.Sprintf(sql, form, at.Page, at.Row, count))
	if err != nil {
		return nil, err
	}
	q.Listen(func(m *tds.Error) {
		parser.Feed(m.Message)
		_, _ = io.WriteString(l.sieve, m.Message+"\n") // it takes everything
	})
	if err = q.Finish(); err == nil {
		err = parser.Close()
	}
	if len(records) > most {
		return nil, fmt.Errorf("it lists more than the %d records that were asked for", most)
	}
	return records, err
}

// list fails the case unless it has a record to give, and starts at any place that it is given.
func (l *lab) list(form int, at dbcclog.ID, count int) []dbcclog.Record {
	if l.stopped() {
		return nil
	}
	records, err := l.tryList(form, at, count)
	switch l.check("dbcc log", err); {
	case err != nil:
	case len(records) == 0:
		l.failf("dbcc log printed no record that Syphon recognises")
	case form == fromAPlace && records[0].At != at:
		l.failf("dbcc log from %s starts at %s", at, records[0].At)
	default:
		return records
	}
	return nil
}

// scratchID also lets the table's records into the listing that is saved.
func (l *lab) scratchID(table string) int32 {
	id := l.number("select object_id('%s')", table)
	if !l.stopped() {
		l.sieve.admit(id)
	}
	return int32(id)
}

// logOf sets the point, and inserts that many rows in a transaction. It returns the
// records of that, which are at least one for each row, between a first and a last.
func (l *lab) logOf(rows int) (own []dbcclog.Record) {
	const batch = 1000
	l.setPoint()
	t := l.table("listed", "(id int not null, v int not null, note varchar(200) null) lock allpages")
	id := l.scratchID(t)
	records := l.list(fromAnEnd, dbcclog.ID{}, -1)
	l.exec("begin tran %s commit tran", addingNotes(t, 1, 1, rows, 200))
	// Others may be writing too, and pages are allocated in transactions of their own.
	begun := map[dbcclog.ID]dbcclog.Record{}
	for more := true; more && !l.stopped(); more = len(records) == batch {
		records = l.list(fromAPlace, records[len(records)-1].At, batch)
		for _, r := range records[min(1, len(records)):] {
			switch begin, known := begun[r.Session]; {
			case r.Name == dbcclog.Begin:
				begun[r.At] = r
			case own == nil && known && r.Object == id && r.Name == "INSERT":
				own = append(own, begin, r)
			case own != nil && r.Session == own[0].At:
				if own = append(own, r); r.Name == dbcclog.End && len(own) >= rows+2 {
					return own
				}
			case r.Name == dbcclog.End:
				delete(begun, r.Session)
			}
		}
	}
	l.failf("the log has no BEGINXACT, %d of INSERT with the table's objid, and ENDXACT of one sessionid", rows)
	return nil
}

func listingFields(l *lab) {
	own := l.logOf(1)
	if l.stopped() {
		return
	}
	insert, end := own[1], own[len(own)-1]
	login := l.number("select suser_id()")
	for _, field := range []struct {
		name    string
		present bool
	}{
		{"BEGINXACT with the login's suid", int(own[0].Login) == login},
		{"INSERT with a ptnid", insert.Partition != 0},
		{"INSERT with a pageno", insert.Page != 0},
		{"INSERT with an offset", insert.Offset != 0},
		{"INSERT with a new ts after its old ts", insert.New > insert.Old},
		{"INSERT with its row under xrow", len(insert.Row) > 200},
		{"ENDXACT with endstat=COMMIT", end.Committed},
	} {
		if !field.present {
			l.failf("the listing has no %s", field.name)
		}
	}
}

// severalPages is a number of logOf's rows.
func (l *lab) severalPages() int { return 3 * l.server.PageSize / 200 }

func listingPlaces(l *lab) {
	own := l.logOf(l.severalPages())
	if l.stopped() {
		return
	}
	forward := l.list(fromAPlace, own[1].At, 3)
	if len(forward) != 3 {
		l.failf("dbcc log lists %d records of the 3 that were asked for", len(forward))
	}
	l.list(fromAnEnd, dbcclog.ID{}, 1)
	l.list(fromAPlace, dbcclog.ID{Page: l.point().page}, 1)
	if newest := l.list(fromAnEnd, dbcclog.ID{}, -2); len(newest) != 2 {
		l.failf("dbcc log lists %d records of the last 2", len(newest))
	} else if again := l.list(fromAPlace, newest[1].At, 2); len(again) != 2 || again[1].At != newest[0].At {
		l.failf("dbcc log does not list the last records with the newest first")
	}
}

// listingGone cannot truncate the log, so it asks for the row after the last of a full page.
func listingGone(l *lab) {
	own := l.logOf(l.severalPages())
	if l.stopped() {
		return
	}
	var gone dbcclog.ID
	for _, r := range l.list(fromAPlace, own[0].At, len(own)) {
		if r.At.Page == own[0].At.Page {
			gone = dbcclog.ID{Page: r.At.Page, Row: r.At.Row + 1}
		}
	}
	if l.stopped() {
		return
	}
	const errBadParameter = 2560
	if records, err := l.tryList(fromAPlace, gone, 2); err == nil && len(records) == 0 {
		l.failf("dbcc log from a place that has no record lists nothing, and gives no error")
	} else if ase.Number(err) != errBadParameter {
		l.check("dbcc log from a place that has no record", err)
	}
}

func pointIsSet(l *lab) {
	l.setPoint()
	l.expect("the point's page in syslogshold", selectPoint, fmt.Sprint(l.point().page))
	if l.exec(releasePoint); l.point().valid {
		l.failf("dbcc gettrunc still shows the point after it was released")
	}
	l.holding = l.holding && l.stopped()
}

// pointIsMoved moves it no further than the run's own records, which nobody else needs.
func pointIsMoved(l *lab) {
	own := l.logOf(l.severalPages())
	if l.stopped() {
		return
	}
	for _, r := range []dbcclog.Record{own[len(own)/2], own[len(own)-1]} {
		l.changePoint(fmt.Sprintf("dbcc settrunc('ltm', 'pageid', %d)", r.At.Page))
		if now := l.point(); !now.valid || now.page != r.At.Page {
			l.failf("dbcc gettrunc does not show the point at the page that it was moved to")
		}
	}
}
