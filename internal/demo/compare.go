package demo

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// ErrDiffers means that the copy is not equal to the source.
var ErrDiffers = errors.New("the copy differs from the source")

// compare counts each whole row up for the source and down for the copy. The
// demo's tables are small enough for that.
func (o *Options) compare(ctx context.Context, p *pipeline.Pipeline) error {
	tables, err := p.Tables(ctx)
	if err != nil {
		return err
	}
	path := url.URL{Path: filepath.ToSlash(p.Config.Target.Path)}
	db, err := sql.Open("sqlite", "file:"+path.EscapedPath())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var outcome error
	for _, t := range tables {
		tally := map[string]int{}
		if err := tallySource(ctx, p.Source, t, tally); err != nil {
			return err
		}
		rows, differing := len(tally), 0
		if err := tallyCopy(ctx, db, t, tally); err != nil {
			return err
		}
		for _, n := range tally {
			if n != 0 {
				differing, outcome = differing+1, ErrDiffers
			}
		}
		o.printf("  %s: %d rows, %d differences\n", t.Source, rows, differing)
	}
	if outcome == nil {
		o.printf("Verified: the copy is equal to the source.\n")
	}
	return outcome
}

const (
	nullCell = "\x02"
	cellEnd  = "\x01"
)

func tallySource(ctx context.Context, source pipeline.Source, t *pipeline.Table, tally map[string]int) error {
	rows, err := source.Read(ctx, t, pipeline.Range{}, 1000)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		batch, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, e := range batch.Events {
			var text []byte
			for i, row := 0, batch.Row(e.After); i < len(t.Columns); i++ {
				if row.Null(i) {
					text = append(text, nullCell+cellEnd...)
				} else {
					text = append(row.AppendText(text, i), cellEnd...)
				}
			}
			tally[string(text)]++
		}
	}
}

func tallyCopy(ctx context.Context, db *sql.DB, t *pipeline.Table, tally map[string]int) error {
	cells := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		cells[i] = `coalesce(cast("` + c.Target + `" as text), char(2)) || char(1)`
	}
	rows, err := db.QueryContext(ctx, "select "+strings.Join(cells, " || ")+` from "`+t.Target.Table+`"`)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return err
		}
		tally[text]--
	}
	return rows.Err()
}
