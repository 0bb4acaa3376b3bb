package logscan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

const (
	// mostListed bounds the memory that the records of one listing take.
	mostListed = 32 << 20
	// recordSize is about what one takes without its row.
	recordSize = 128
	// errBadParameter is the server's answer for a place that the log does not have.
	errBadParameter = 2560
)

var errGone = errors.New("the log no longer has that record")

// list runs `dbcc log` with those arguments after the database's id. It reports whether it
// has left records out, which it does beyond most.
func (c *Station) list(ctx context.Context, source *ase.Source, arguments string, most int) (records []dbcclog.Record, cut bool, err error) {
	limit := c.settings.LogScan.Timeout
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	size := 0
	parser := dbcclog.NewParser(func(r *dbcclog.Record) {
		if cut = len(records) == most || size > mostListed; cut {
			cancel()
			return
		}
		records, size = append(records, *r), size+recordSize+cap(r.Row)
	})
	q, err := source.Query(timed, "declare @db int\nselect @db = db_id()\ndbcc traceon(3604)\ndbcc log(@db, "+arguments+", -1, 0)\ndbcc traceoff(3604)")
	if err == nil {
		q.Listen(func(m *tds.Error) {
			if parser.Feed(m.Message); c.options.Listing != nil {
				_, _ = io.WriteString(c.options.Listing, strings.TrimSuffix(m.Message, "\n")+"\n") // it is only a copy
			}
		})
		err = q.Finish()
	}
	switch {
	case cut:
		return records, true, nil
	case err == nil:
		err = parser.Close()
	case ctx.Err() == nil && timed.Err() != nil:
		err = change.Transient(fmt.Errorf("a read of the log has taken longer than source.logscan.timeout, %s; raise that, or lower source.logscan.records", limit))
	}
	return records, cut, err
}

// listFrom returns up to count records, of which the first is the mark's, and reports
// whether there may be more. It fails with errGone if that record is not there.
func (c *Station) listFrom(ctx context.Context, source *ase.Source, from mark, count int) ([]dbcclog.Record, bool, error) {
	records, cut, err := c.list(ctx, source, fmt.Sprintf("-1, %d, %d, %d", from.id.Page, from.id.Row, count), count)
	switch {
	case ase.Number(err) == errBadParameter:
		return nil, false, errGone
	case err != nil:
		return nil, false, err
	case len(records) == 0 || markOf(&records[0], from.ordinal) != from:
		return nil, false, errGone
	}
	return records, cut || len(records) == count, nil
}

// newest returns the last record of the log, as the first of an epoch.
func (c *Station) newest(ctx context.Context) (mark, error) {
	records, _, err := c.list(ctx, c.reader, "0, 0, 0, -1", 1)
	if err != nil {
		return mark{}, err
	}
	if len(records) == 0 {
		return mark{}, &dbcclog.SyntaxError{Err: errors.New("the listing has no record")}
	}
	return markOf(&records[0], 1), nil
}
