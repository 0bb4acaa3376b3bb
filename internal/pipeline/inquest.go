package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// inquest turns one table's suspects into its report.
type inquest struct {
	*comparison
	report *TableReport
	// limit bounds the differences that are listed.
	limit int
	// unasked is set when no person asked, and so a table that was started without
	// a copy is not expected to have the source's old rows, or only those.
	unasked bool
	// mend, if set, has rows written again; see writer.repair.
	mend func(ctx context.Context, keys, sweep []change.Key) error
}

func (c *comparison) newInquest(limit int) *inquest {
	return &inquest{comparison: c, limit: limit, report: &TableReport{Table: c.table.Source.String(), Differences: []verify.Difference{}}}
}

// run compares every row.
func (q *inquest) run(ctx context.Context, w *workspace, progress Progress) (err error) {
	if w.Resumed {
		q.report.Since = new(w.Began().UTC().Truncate(time.Second))
	}
	if rows := w.Equal(); rows != nil {
		q.report.Rows = *rows
		return nil
	}
	// Waiting first spares reading every row of a backlog again.
	if _, err := q.Settle(ctx); err != nil {
		return err
	}
	if q.idle != nil && q.mend != nil {
		return q.idle
	}
	q.report.Rows, err = q.suspects(ctx, w, progress, func(suspects []verify.Suspect) error { return q.judge(ctx, suspects) })
	return err
}

func (q *inquest) judge(ctx context.Context, suspects []verify.Suspect) error {
	r := q.report
	suspects = slices.DeleteFunc(slices.Clone(suspects), func(s verify.Suspect) bool {
		theirs := q.excuses(verify.Extra) && s.Source == 0 && s.Target > 0
		if theirs {
			r.Others += s.Target
		}
		return theirs || q.excuses(verify.Missing) && s.Target == 0 && s.Source > 0
	})
	if q.Multiset && r.Found() > 0 {
		// The table differs, and each further look would be another scan.
		for _, s := range suspects {
			r.Missing, r.Extra = r.Missing+s.Source, r.Extra+s.Target
		}
		return nil
	}
	found, unsettled, err := q.confirm(ctx, suspects)
	if r.Unsettled += unsettled; err != nil || len(found) == 0 {
		return err
	}
	for _, d := range found {
		*map[verify.Kind]*int64{verify.Missing: &r.Missing, verify.Extra: &r.Extra, verify.Different: &r.Different}[d.Kind] += d.Count
	}
	r.Differences = append(r.Differences, found[:min(len(found), q.limit-len(r.Differences))]...)
	if q.idle != nil {
		r.Note = "changes that are waiting count as differences, since " + q.idle.Error()
	}
	if q.mend == nil || q.Multiset {
		return nil
	}
	return q.repair(ctx, suspects, found)
}

func (q *inquest) confirm(ctx context.Context, suspects []verify.Suspect) ([]verify.Difference, int64, error) {
	found, unsettled, err := q.Confirm(ctx, suspects)
	return slices.DeleteFunc(found, func(d verify.Difference) bool { return q.excuses(d.Kind) }), unsettled, err
}

func (q *inquest) excuses(kind verify.Kind) bool {
	rec := q.record
	return kind == verify.Extra && (rec.Merged || q.unasked && rec.Kept) || kind == verify.Missing && q.unasked && rec.Uncopied
}

// repair removes a row only if neither the scan nor a lookup found it on the source.
func (q *inquest) repair(ctx context.Context, suspects []verify.Suspect, found []verify.Difference) error {
	scanned := map[change.Key]bool{}
	for _, s := range suspects {
		scanned[s.Key] = s.Source > 0
	}
	var keys, sweep []change.Key
	var again []verify.Suspect
	for _, d := range found {
		switch {
		case d.Key == "":
			q.report.Note = "a row whose key the source's types cannot express must be removed by hand, or by a reload"
			continue
		case d.Kind == verify.Extra && !scanned[d.Key]:
			sweep = append(sweep, d.Key)
		default:
			keys = append(keys, d.Key)
		}
		again = append(again, verify.Suspect{Key: d.Key})
	}
	if err := q.mend(ctx, keys, sweep); err != nil {
		return err
	}
	still, _, err := q.confirm(ctx, again)
	if err != nil {
		return err
	}
	differs := map[change.Key]bool{"": true}
	for _, d := range still {
		differs[d.Key] = true
	}
	for _, d := range found {
		if !differs[d.Key] {
			q.report.Repaired += d.Count
		}
	}
	return nil
}

// reloadable reports whether a reload would mend the table and undo no choice.
func (rec *record) reloadable() bool { return !rec.Kept && !rec.Uncopied }
