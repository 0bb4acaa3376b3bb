package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// preparation stands for a full comparison of this start of the table, with these
// columns, since which all changed keys have been noted.
func (d *desk) preparation(t *Table, token string) string {
	return digest(fmt.Sprint(token, d.outline(t), d.states.of(t.Source).record.Started.UnixNano()))
}

// track has the writers note keys from now on, and drops their older notes. A
// preparation that was stopped keeps its token, so that its comparison resumes.
func (d *desk) track(ctx context.Context) (string, error) {
	token := d.states.of(d.tables[0].Source).errands.tracking
	if slices.ContainsFunc(d.tables, func(t *Table) bool {
		e := d.states.of(t.Source).errands
		return e.tracking != token || e.prepared != ""
	}) || token == "" {
		token = rand.Text()
	}
	if err := d.request(ctx, namesOf(d.tables), map[string]string{"tracking": token, "prepared": ""}); err != nil {
		return "", err
	}
	return token, d.dropChanged(ctx, token)
}

func (d *desk) dropChanged(ctx context.Context, keep string) error {
	for _, t := range d.tables {
		if old := d.states.of(t.Source).errands.tracking; old != "" && old != keep {
			if err := d.Target.(Mirror).DropNotes(ctx, keyOf(changedPrefix, t.Source, old+"/")); err != nil {
				return err
			}
		}
	}
	return nil
}

// compareChanged compares the rows whose keys were noted under the token.
func (q *inquest) compareChanged(ctx context.Context, token string) error {
	const groupSize = 10_000
	// Those that differ are remembered, so that each is reported once.
	pending, differing := map[change.Key]bool{}, map[change.Key]bool{}
	var compared int64
	flush := func() error {
		suspects := make([]verify.Suspect, 0, len(pending))
		for key := range maps.Keys(pending) {
			suspects = append(suspects, verify.Suspect{Key: key})
		}
		compared += int64(len(pending))
		clear(pending)
		err := q.judge(ctx, suspects)
		for _, d := range q.report.Differences {
			differing[d.Key] = true
		}
		return err
	}
	err := eachPage(ctx, q.pipeline.Target.(Mirror), keyOf(changedPrefix, q.table.Source, token+"/"), func(page []Entry) error {
		for _, note := range page {
			keys, _, err := parseKeyList(q.table, note)
			for _, key := range keys {
				if !differing[key] {
					pending[key] = true
				}
			}
			if err == nil && len(pending) >= groupSize {
				err = flush()
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	q.report.Rows, q.report.Changed = verify.Rows{Source: compared, Target: compared}, true
	return err
}

// eachPage visits the notes with a prefix, some at a time.
func eachPage(ctx context.Context, book Notebook, prefix string, visit func([]Entry) error) error {
	const pageSize = 500
	for after := ""; ; {
		page, err := book.Notes(ctx, prefix, after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		after = page[len(page)-1].Key
	}
}
